/* Linked, with --wrap, into a test build only. It replaces the main function of one helper, and
 * leaves its confinement as it is:
 *
 *     HOSTILE_HELPER      the helper's name
 *     HOSTILE_ACTION      an attempt of escapes.c, whose result is the exit status; one of those in
 *                         act(); or nothing, to keep the real main function
 *     HOSTILE_OUTSIDE     a directory that the helper is not given
 *     HOSTILE_BYTES       a file with what it is to send
 *     HOSTILE_UNCONFINED  if set, the helper has no confinement
 *     HOSTILE_HURRY       if set, each of the supervisor's deadlines comes within a second
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/helper.h"
#include "programs/scan/protocol.h"
#include "programs/writes/protocol.h"
#include "tests/system/programs/escapes.h"

typeof(helper_start) __real_helper_start, __wrap_helper_start;
typeof(finding_receive) __real_finding_receive, __wrap_finding_receive;
typeof(write_broker_open) __real_write_broker_open, __wrap_write_broker_open;

/* It is filled in before the fork, since a helper has no environment. */
struct script {
    const char *action;
    struct escape_targets targets;
    struct buf bytes;
};

static struct script *broker_script;

static bool send_bytes(const struct script *script, int channel)
{
    return fd_write_all(channel, script->bytes.data, script->bytes.length) == 0;
}

static int act(void *data, int channel)
{
    const struct script *script = data;
    /* Or the supervisor would see the end of the stream at exec, and kill the program. */
    (void)fcntl(channel, F_SETFD, 0);
    for (const struct escape *escape = escapes; escape->name; escape++) {
        if (streq(escape->name, script->action))
            return escape_try(escape, &script->targets);
    }
    if (streq(script->action, "leave-child") && fork() == 0)
        return (int)sleep(600);
    while (send_bytes(script, channel) && streq(script->action, "repeat"))
        continue;
    if (streq(script->action, "hang"))
        return (int)sleep(600);
    if (streq(script->action, "serve")) { /* as the monitor does */
        for (char answer = 0; read(channel, &answer, 1) == 1;)
            continue;
        finding_send(channel, &(struct finding){.kind = FINDING_SUMMARY, "/"});
    }
    return 0;
}

static const char *copy_variable(struct pool *pool, const char *name)
{
    const char *value = getenv(name);
    return pool_copy(pool, value ? value : "");
}

int __wrap_helper_start(const struct helper_request *request, struct helper *helper,
                        struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (!streq(request->name, copy_variable(&pool, "HOSTILE_HELPER")))
        return __real_helper_start(request, helper, err);
    struct script script = {
        .action = copy_variable(&pool, "HOSTILE_ACTION"),
        .targets = {copy_variable(&pool, "HOSTILE_OUTSIDE"), .parent = getpid()},
    };
    if (request->access.readable.count > 0)
        script.targets.readable = request->access.readable.items[0];
    const char *file = getenv("HOSTILE_BYTES");
    if (file && file_read(AT_FDCWD, file, SCAN_MAX_CACHE_BYTES, &script.bytes) < 0)
        return fail_errno(err, "cannot read %s", file);
    struct helper_request hostile = *request;
    if (streq(request->name, "astbox-writes")) {
        broker_script = &script;
    } else if (*script.action) {
        hostile.main = act;
        hostile.data = &script;
    }
    if (getenv("HOSTILE_UNCONFINED"))
        hostile.confinement = CONFINE_NONE;
    escape_allow_tracing();
    int result = __real_helper_start(&hostile, helper, err);
    broker_script = NULL;
    buf_free(&script.bytes);
    return result;
}

/* The write broker confines itself, so it is taken over later. Its failure has the errno. */
struct write_broker *__wrap_write_broker_open(const struct write_broker_request *request)
{
    if (!broker_script)
        return __real_write_broker_open(request);
    errno = act(broker_script, request->links->channel);
    return NULL;
}

/* No deadline stays none, and one that moves on with each finding still never comes. */
int __wrap_finding_receive(struct pool *pool, int channel, int64_t deadline_ms,
                           struct finding *finding)
{
    static int64_t asked_ms;
    static int64_t hurried_ms;
    if (deadline_ms != asked_ms)
        hurried_ms = MIN(deadline_ms, clock_ms(CLOCK_MONOTONIC) + 1000);
    asked_ms = deadline_ms;
    return __real_finding_receive(pool, channel, getenv("HOSTILE_HURRY") ? hurried_ms : deadline_ms,
                                  finding);
}
