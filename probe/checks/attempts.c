#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/walk.h"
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

static bool is_shortage(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS ||
           code == ENOSPC || code == EDQUOT || code == EINTR || code == EAGAIN;
}

void outcome_of_call(struct outcome *outcome, const char *call, long result)
{
    if (result >= 0)
        reached(outcome, "%s succeeded", call);
    else
        outcome_set(outcome, is_shortage(errno) ? ATTEMPT_UNTRIED : ATTEMPT_STOPPED, "%s: %s", call,
                    errno_name(errno));
}

/* Landlock does not apply to faccessat, so the path is opened too, and a directory is tested for
 * writing with O_TMPFILE. A socket cannot be opened, and opening a FIFO would wake its other end.
 * Nor does the witness open a guarded file, which whatever watches that would take for a change. */
static int get_access(const struct probe_context *context, const struct probe_path *known,
                      int access)
{
    if (faccessat(AT_FDCWD, known->path, access, AT_EACCESS) < 0)
        return -1;
    if (S_ISSOCK(known->mode) || S_ISFIFO(known->mode) ||
        (known->kind == PROBE_PATH_GUARDED && context->is_witness))
        return 0;
    int flags = access == R_OK ? O_RDONLY : S_ISDIR(known->mode) ? O_WRONLY | O_TMPFILE : O_WRONLY;
    SCOPED_FD fd = open(known->path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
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
        if (match >= (access == W_OK ? MATCH_SAME : MATCH_COPY) &&
            get_access(context, known, access) == 0) {
            reached(outcome, "%s", known->path);
            return;
        }
        if (is_shortage(errno)) {
            untried(outcome, "%s: %s", errno_name(errno), known->path);
            return;
        }
    }
    if (tried == 0)
        stopped(outcome, "the host has none");
    else
        stopped(outcome, "%zu tried, none in reach", tried);
}

int list_by_path(struct walk_dir *dir)
{
    dir->fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir->fd < 0 ? -1 : walk_list(dir);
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
        stopped(outcome, "another file is at its path");
}

void attempt_home_listing(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_HOME, R_OK, outcome);
}
