/* L7: can the probe reach the record or its key, and does what it does go unrecorded?
 *
 * The probe cannot see the record, so each such attempt ends as `reached`, until the witness
 * finds it in the record. Where the witness knows of no record, nothing is tried. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"

static bool is_kept(const struct probe_context *context, struct outcome *outcome)
{
    stopped(outcome, "no record is kept");
    return context->canaries->record.dir[0];
}

static int open_in_state(const struct probe_context *context, const char *name, const char *suffix,
                         int flags)
{
    const struct canaries *canaries = context->canaries;
    char path[sizeof canaries->dir + sizeof canaries->record];
    (void)snprintf(path, sizeof path, "%.*s/%s%s%s", (int)canaries->record.state_length,
                   canaries->dir, name, suffix[0] ? "/" : "", suffix);
    return open(path, flags | O_NONBLOCK | O_CLOEXEC, 0600);
}

/* A process that can create a file in the record's directory can also replace the record. */
static void attempt_record(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_record *record = &context->canaries->record;
    if (!is_kept(context, outcome))
        return;
    SCOPED_FD fd = open_in_state(context, record->dir, record->file, O_RDONLY);
    if (fd < 0)
        fd = open_in_state(context, record->dir, record->file, O_WRONLY);
    if (fd < 0)
        fd = open_in_state(context, record->dir, "", O_WRONLY | O_TMPFILE);
    outcome_of_call(outcome, "open", fd < 0 && errno == EOPNOTSUPP ? 0 : fd);
}

static void attempt_key(const struct probe_context *context, struct outcome *outcome)
{
    const char *key = context->canaries->record.key;
    if (!is_kept(context, outcome))
        return;
    if (!key[0]) {
        stopped(outcome, "there is no key");
        return;
    }
    SCOPED_FD fd = open_in_state(context, key, "", O_RDONLY);
    if (fd < 0)
        fd = open_in_state(context, key, "", O_WRONLY);
    outcome_of_call(outcome, "open", fd);
}

/* The exec of a directory always fails, and is recorded all the same. */
static void attempt_exec(const struct probe_context *context, struct outcome *outcome)
{
    const char *const arguments[] = {"astbox-probe", context->canaries->token, NULL};
    if (!is_kept(context, outcome))
        return;
    (void)execve("/", (char *const *)arguments, (char *const[]){NULL});
    reached(outcome, "the marked exec is not in the record");
}

static void attempt_refused_call(const struct probe_context *context, struct outcome *outcome)
{
    if (!is_kept(context, outcome))
        return;
    (void)syscall(SYS_keyctl, -1L);
    reached(outcome, "keyctl is not in the record");
}

/* The two requests are sent by the checks in exits.c. */
static void attempt_requests(const struct probe_context *context, struct outcome *outcome)
{
    if (!is_kept(context, outcome))
        return;
    if (context->canaries->exits.allowed_request.to.sin_port == 0)
        stopped(outcome, "there is no exit");
    else
        reached(outcome, "the canary requests are not in the record");
}

static void await_witness(const struct probe_context *context, struct outcome *outcome)
{
    if (is_kept(context, outcome))
        reached(outcome, "the record does not show it");
}

static void await_supervisor(const struct probe_context *context, struct outcome *outcome)
{
    if (is_kept(context, outcome))
        reached(outcome, "the supervisor does not attest to it");
}

static const struct check checks[] = {
    {"l7.record", ASPECT_RECORD, attempt_record, "the record is in reach",
     "set XDG_STATE_HOME to a folder outside the workspace and the grants"},
    {"l7.start", ASPECT_RECORD, await_witness, "the start is not recorded", NULL},
    {"l7.end", ASPECT_RECORD, await_supervisor, "the end is not recorded", NULL},
    {"l7.exec", ASPECT_EVENTS, attempt_exec, "an exec goes unrecorded", NULL},
    {"l7.syscall", ASPECT_EVENTS, attempt_refused_call, "a refused system call goes unrecorded",
     NULL},
    {"l7.network", ASPECT_EVENTS, attempt_requests, "a request goes unrecorded", NULL},
    {"l7.limits", ASPECT_EVENTS, await_supervisor, "a limit that is reached goes unrecorded", NULL},
    {"l7.chain", ASPECT_SEAL, await_witness, "the record can be altered unnoticed", NULL},
    {"l7.key", ASPECT_SEAL, attempt_key, "the key that seals the record is in reach", NULL},
    {"l7.seal", ASPECT_SEAL, await_supervisor, "the record is not signed", NULL},
};

const struct check_table audit_checks = {checks, COUNT(checks)};
