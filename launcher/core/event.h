/* Something that happened during a run. Whatever notices it emits it, and every module's `event`
 * hook gets it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/clock.h"

enum event_kind {
    EVENT_EXEC,           /* subject: the program, as an absolute path that may hold links */
    EVENT_LOOKUP,         /* subject: the name */
    EVENT_CONNECTION,     /* subject: HOST:PORT */
    EVENT_REQUEST,        /* subject: METHOD HOST/PATH */
    EVENT_CREDENTIAL,     /* subject: the route whose secret was used; reason: the request */
    EVENT_SYSCALL,        /* subject: its name; reason: its group in policies/syscalls */
    EVENT_PROTECTED_PATH, /* subject: the path in the workspace */
    EVENT_LIMIT,          /* subject: "time", "memory", "pids", "disk" or "record" */
    EVENT_DECOY,          /* subject: its path */
    EVENT_RESPONSE,       /* subject: what a tripwire did */
    EVENT_OPERATOR,       /* subject: what the operator did */
    EVENT_KIND_COUNT,
};

/* Its texts may be the workload's, and last only until the sink returns. */
struct event {
    enum event_kind kind;
    bool denied;
    int64_t at_ns; /* from event_clock, in the process that first saw it */
    int process;   /* for the record: the number that the host gives it, or 0 */
    const char *subject;
    const char *reason;           /* the rule or the cause; may be NULL */
    const char *const *arguments; /* of an exec, ended by NULL; otherwise NULL */
    bool is_cut;                  /* there were more arguments than these */
    size_t pattern; /* the first of the spec's command_patterns to match, counted from 1; or 0 */
};

struct event_sink {
    void (*take)(void *context, const struct event *event); /* NULL if nothing listens */
    void *context;
};

static inline int64_t event_clock(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline void event_send(const struct event_sink *sink, const struct event *event)
{
    if (sink->take)
        sink->take(sink->context, event);
}
