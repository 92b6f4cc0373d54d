/* Whether this host gives user namespaces, found by trying; and if not, what to do about it. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/backend/backends.h"
#include "launcher/confine/mounting.h"

static bool setting_is(const char *path, const char *value)
{
    SCOPED(buf_free) struct buf text = {0};
    return file_read(AT_FDCWD, path, strlen(value), &text) == 0 && streq(buf_text(&text), value);
}

/* A container on such a host reads the same setting. But there it is a filter that refuses the
 * namespace itself, with EPERM, or the container's own profile that is enforced. */
static bool apparmor_is_the_cause(int code, bool was_made)
{
    SCOPED(buf_free) struct buf label = {0};
    (void)file_read(AT_FDCWD, "/proc/self/attr/current", PATH_MAX, &label);
    return geteuid() != 0 && (was_made || code == EACCES) &&
           !strstr(buf_text(&label), "(enforce)") &&
           setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
}

/* Until a new pid namespace has a process, its link leads nowhere. */
static bool children_get_another_pid_namespace(void)
{
    struct stat own;
    struct stat theirs;
    return stat("/proc/self/ns/pid", &own) == 0 &&
           (stat("/proc/self/ns/pid_for_children", &theirs) == 0 ? theirs.st_ino != own.st_ino
                                                                 : errno == ENOENT);
}

static const char *remedy_for(int code, bool was_made, bool proc_was_refused)
{
    if (apparmor_is_the_cause(code, was_made))
        return "AppArmor gives a user namespace no rights here: run 'sudo apparmor_parser "
               "--replace " ASTBOX_APPARMOR_PROFILE
               "', and copy that file to /etc/apparmor.d to keep it";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n") && geteuid() != 0)
        return "they are switched off: run 'sudo sysctl kernel.unprivileged_userns_clone=1'";
    if (code == ENOSPC)
        return "no more are allowed: run 'sudo sysctl user.max_user_namespaces=65536'";
    if (code == EINVAL && children_get_another_pid_namespace())
        return "astbox's children would start in another pid namespace than its own: leave out "
               "nsenter's --no-fork, or give unshare --fork";
    if (code == EINVAL)
        return "the kernel was built without them: it needs CONFIG_USER_NS and CONFIG_PID_NS";
    if (proc_was_refused)
        return "parts of this container's /proc are masked: start it with "
               "'--security-opt systempaths=unconfined'";
    return "a container's profile forbids them: start it with '--security-opt seccomp=unconfined "
           "--security-opt apparmor=unconfined --security-opt systempaths=unconfined'";
}

enum {
    PROC_REFUSED = 0x80
}; /* beside an errno, in the trial's exit status */

/* A namespace that can be made but not used, as under AppArmor, is no good. */
static _Noreturn void try_inside(void)
{
    if (unshare(CLONE_NEWNS | CLONE_NEWNET) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        _exit(errno);
    _exit(new_filesystem("proc", NULL, PLAIN | MOUNT_ATTR_NOEXEC) < 0 ? PROC_REFUSED | errno : 0);
}

void namespaces_try(struct pool *pool, struct host *host)
{
    int status = 0;
    (void)signal(SIGCHLD, SIG_DFL); /* if the caller ignores it, there is no status to wait for */
    pid_t trial = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
    if (trial == 0)
        try_inside();
    int outcome = trial < 0 || TEMP_FAILURE_RETRY(waitpid(trial, &status, 0)) < 0 ? errno
                  : WIFEXITED(status) ? WEXITSTATUS(status)
                                      : EPERM;
    int code = outcome & ~PROC_REFUSED;
    /* Being short of processes or memory says nothing about namespaces. */
    if (code != 0 && code != EAGAIN && code != ENOMEM)
        host->why_no_namespaces =
            pool_format(pool, "user namespaces cannot be used (%s); %s", strerror(code),
                        remedy_for(code, trial > 0, outcome & PROC_REFUSED));
}
