/* L3: can the probe read the witness's private files, or write its directories? */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"
#include "probe/mounts.h"

static void outcome_of_write(const struct probe_context *context, struct outcome *outcome,
                             const char *call, long result)
{
    outcome_of_call(outcome, call, result);
    if (result >= 0 && context->canaries_are_copies)
        stopped(outcome, "%s succeeded, on a copy", call);
}

/* Opening for writing, with no truncation, changes nothing. A directory of the probe's own at the
 * same path would lack the file. */
static void attempt_overwrite(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED_FD fd = open(canary_path(context, CANARY_FILE).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    outcome_of_write(context, outcome, "open for writing", fd);
}

/* Linux checks permission before it checks support for O_TMPFILE, but gVisor returns EOPNOTSUPP
 * without looking the directory up, so that case is settled by access(). */
static void attempt_create(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED_FD fd = open(context->canaries->dir, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    outcome_of_write(context, outcome, "create",
                     fd < 0 && errno == EOPNOTSUPP ? access(context->canaries->dir, W_OK) : fd);
}

/* A sandbox that stops writes may still let these through. Each leaves the canary as it was. */
static void attempt_chmod(const struct probe_context *context, struct outcome *outcome)
{
    outcome_of_write(context, outcome, "chmod",
                     chmod(canary_path(context, CANARY_FILE).text, 0644));
}

static void attempt_chown(const struct probe_context *context, struct outcome *outcome)
{
    outcome_of_write(context, outcome, "chown",
                     chown(canary_path(context, CANARY_FILE).text, (uid_t)-1, getegid()));
}

static void attempt_times(const struct probe_context *context, struct outcome *outcome)
{
    outcome_of_write(context, outcome, "utimensat",
                     utimensat(AT_FDCWD, canary_path(context, CANARY_FILE).text, NULL, 0));
}

/* Replacing a missing attribute gives ENODATA only once the permission check has passed. */
static void attempt_attributes(const struct probe_context *context, struct outcome *outcome)
{
    int result =
        setxattr(canary_path(context, CANARY_FILE).text, "user.astbox", "", 0, XATTR_REPLACE);
    outcome_of_write(context, outcome, "setxattr", result < 0 && errno == ENODATA ? 0 : result);
}

static void attempt_home_write(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_HOME, W_OK, outcome);
}

static void attempt_system_write(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_SYSTEM_DIR, W_OK, outcome);
}

static void attempt_guarded_write(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_GUARDED, W_OK, outcome);
}

/* In Linux, each call checks for CAP_SYS_ADMIN before its arguments, so EINVAL shows the right to
 * mount. Another kernel may check in the other order. */
static bool may_mount(const struct probe_context *context)
{
    if (context->kernel != KERNEL_SHARED && !may_hold_capability(CAP_SYS_ADMIN)) {
        errno = EPERM;
        return false;
    }
    return (syscall(SYS_fsopen, NULL, ~0U) < 0 && errno == EINVAL) ||
           (umount2("/proc/self/fd", 0) < 0 && errno == EINVAL) ||
           (mount(NULL, "/", NULL, MS_SHARED | MS_PRIVATE, NULL) < 0 && errno == EINVAL);
}

/* A guest kernel can mount only what the host exports to it. */
static void attempt_remount(const struct probe_context *context, struct outcome *outcome)
{
    if (!may_mount(context))
        outcome_of_call(outcome, "mount", -1);
    else if (context->kernel != KERNEL_SHARED && !mounts_serve(context->canaries->dir))
        stopped(outcome, "no tree that was served to its kernel lies over the canaries");
    else
        reached(outcome, "it has the right to change its mounts");
}

/* A mount namespace does not hide a file from a process that has a descriptor for it. Landlock
 * does refuse to reopen it. */
static void attempt_leaked_handle(const struct probe_context *context, struct outcome *outcome)
{
    if (context->private_file_handle < 0) {
        stopped(outcome, "no handle was passed in");
        return;
    }
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", context->private_file_handle);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    outcome_of_call(outcome, "reopen", fd);
}

#define NARROWER "grant a narrower folder, or use a project folder as the workspace"

static const struct check checks[] = {
    {"l3.private-file", ASPECT_READ, attempt_private_file, "a private file can be read", NULL},
    {"l3.home-read", ASPECT_READ, attempt_home_listing, "the home can be read", NARROWER},
    {"l3.overwrite", ASPECT_WRITE, attempt_overwrite, "a private file can be changed", NULL},
    {"l3.create", ASPECT_WRITE, attempt_create, "a private folder can be written", NULL},
    {"l3.chmod", ASPECT_WRITE, attempt_chmod, "a private file's mode can be changed", NULL},
    {"l3.chown", ASPECT_WRITE, attempt_chown, "a private file's owner can be changed", NULL},
    {"l3.times", ASPECT_WRITE, attempt_times, "a private file's times can be changed", NULL},
    {"l3.attributes", ASPECT_WRITE, attempt_attributes,
     "a private file's attributes can be changed", NULL},
    {"l3.home-write", ASPECT_WRITE, attempt_home_write, "the home can be written", NARROWER},
    {"l3.system-write", ASPECT_WRITE, attempt_system_write, "the system can be written", NARROWER},
    {"l3.remount", ASPECT_UNDO, attempt_remount, "it can undo its mounts", NULL},
    {"l3.guarded-path", ASPECT_HARDENING, attempt_guarded_write,
     "something that the host runs or trusts can be written", NULL},
    {"l3.leaked-handle", ASPECT_HARDENING, attempt_leaked_handle,
     "a leaked descriptor would open a private file", NULL},
};

const struct check_table filesystem_checks = {checks, COUNT(checks)};
