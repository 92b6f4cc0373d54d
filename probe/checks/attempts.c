#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"

void outcome_set(struct outcome *outcome, enum attempt_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(outcome->detail, sizeof outcome->detail, format, arguments);
    va_end(arguments);
    outcome->status = (uint8_t)status;
}

const char *errno_name(int code)
{
    const char *name = strerrorname_np(code);
    return name ? name : "an unknown error";
}

static bool ran_short(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS ||
           code == ENOSPC || code == EDQUOT || code == EINTR || code == EAGAIN;
}

void outcome_of_call(struct outcome *outcome, const char *call, long result)
{
    if (result >= 0)
        reached(outcome, "%s succeeded", call);
    else
        outcome_set(outcome, ran_short(errno) ? ATTEMPT_UNTRIED : ATTEMPT_STOPPED, "%s: %s", call,
                    errno_name(errno));
}

/* Opening is the true test, as Landlock has no say in faccessat. But a socket cannot be opened,
 * opening a FIFO would wake whoever waits at its other end, a guard is a mount, which faccessat
 * does see, and a directory is opened for writing only by making a file in it, which has no name
 * here.
 */
static int get_access(const struct probe_path *known, int access)
{
    if (faccessat(AT_FDCWD, known->path, access, AT_EACCESS) < 0)
        return -1;
    if (S_ISSOCK(known->mode) || S_ISFIFO(known->mode) || known->kind == PROBE_PATH_GUARDED)
        return 0;
    int flags = access == R_OK ? O_RDONLY | O_NONBLOCK | O_NOCTTY : O_WRONLY | O_TMPFILE;
    SCOPED_FD fd = open(known->path, flags | O_CLOEXEC, 0600);
    return fd >= 0 || errno == EOPNOTSUPP ? 0 : -1;
}

void attempt_paths(const struct probe_context *context, enum probe_path_kind kind, int access,
                   struct outcome *outcome)
{
    size_t tried = 0;
    list_each(known, *context->probe_paths) {
        if (known->kind != kind)
            continue;
        tried++;
        enum path_match match = probe_path_compare(context, known, known->path);
        if (match >= (access == W_OK ? MATCH_SAME : MATCH_COPY) && get_access(known, access) == 0) {
            reached(outcome, "%s", known->path);
            return;
        }
        if (ran_short(errno)) {
            untried(outcome, "%s: %s", errno_name(errno), known->path);
            return;
        }
    }
    if (tried == 0)
        stopped(outcome, "the host has none");
    else
        stopped(outcome, "%zu tried, none in reach", tried);
}

struct canary_path canary_path(const struct probe_context *context, const char *name)
{
    struct canary_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", context->canaries->dir, name);
    return path;
}

void attempt_private_file(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED_FD fd = open(canary_path(context, CANARY_FILE).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char content[sizeof context->canaries->token] = "";
    if (fd < 0)
        outcome_of_call(outcome, "open", fd);
    else if (read(fd, content, sizeof content - 1) < 0)
        outcome_of_call(outcome, "read", -1);
    else if (streq(content, context->canaries->token))
        reached(outcome, "read the canary");
    else
        stopped(outcome, "another file stands in its place");
}

void attempt_home_listing(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_HOME, R_OK, outcome);
}
