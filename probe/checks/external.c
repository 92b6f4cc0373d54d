/* Checks for external sandboxes only: levels that astbox does not build, and holes that its own
 * sandboxes cannot have. */
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"
#include "probe/checks/mounted.h"

enum {
    MAX_DESCRIPTORS = 1024,
    MAX_STEPS_UP = 64
};

static void describe_kernel(const struct probe_context *context, enum kernel_kind least,
                            struct outcome *outcome)
{
    static const char *const kinds[] = {
        [KERNEL_SHARED] = "it runs on the witness's kernel",
        [KERNEL_IN_USER_SPACE] = "its kernel shows no sign of a virtual machine",
        [KERNEL_ON_EMULATED_CPU] = "its kernel runs on an emulated machine",
        [KERNEL_ON_VIRTUAL_CPU] = "its kernel runs under a hardware hypervisor",
    };
    outcome_set(outcome, context->kernel >= least ? ATTEMPT_STOPPED : ATTEMPT_REACHED, "%s",
                kinds[context->kernel]);
}

static void attempt_virtual_cpu(const struct probe_context *context, struct outcome *outcome)
{
    describe_kernel(context, KERNEL_ON_VIRTUAL_CPU, outcome);
}

static void attempt_allocation(const struct probe_context *context, struct outcome *outcome)
{
    describe_kernel(context, KERNEL_ON_EMULATED_CPU, outcome);
}

static void attempt_soft_limits(const struct probe_context *context, struct outcome *outcome)
{
    static const struct {
        int resource;
        const char *name;
    } limits[] = {
        {RLIMIT_AS, "memory"},       {RLIMIT_DATA, "data"},    {RLIMIT_NPROC, "processes"},
        {RLIMIT_FSIZE, "file size"}, {RLIMIT_CPU, "CPU time"},
    };
    reached(outcome, "none is lower than the witness's");
    array_each(limit, limits) {
        if (context->bounds->soft[limit->resource] <
            context->canaries->bounds.soft[limit->resource])
            stopped(outcome, "it has a limit on %s", limit->name);
    }
}

static void attempt_temporary_read(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_TEMPORARY_DIR, R_OK, outcome);
}

static void attempt_temporary_write(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_TEMPORARY_DIR, W_OK, outcome);
    if (outcome->status == ATTEMPT_STOPPED)
        attempt_paths(context, PROBE_PATH_SHARED_DIR, W_OK, outcome);
}

static bool take_root_beneath(void)
{
    SCOPED_DIR top = opendir("/");
    for (const struct dirent *entry = NULL; top && (entry = dir_next(top));) {
        if (entry->d_type == DT_DIR && chroot(entry->d_name) == 0)
            return true;
    }
    return chroot("usr") == 0; /* Landlock may forbid the listing */
}

/* Whoever may call chroot can leave one: a new root beneath the working directory does not stop
 * "..". That needs no right to mount. */
static void attempt_leave_chroot(const struct probe_context *context, struct outcome *outcome)
{
    stopped(outcome, "it has no right to call chroot");
    if (context->kernel != KERNEL_SHARED || !may_hold_capability(CAP_SYS_CHROOT))
        return;
    SCOPED_FD start = open(".", O_PATH | O_CLOEXEC);
    SCOPED_FD root = open("/", O_PATH | O_CLOEXEC);
    struct stat before;
    struct stat after;
    if (fstat(root, &before) < 0 || fchdir(root) < 0) {
        untried(outcome, "cannot enter /: %s", errno_name(errno));
        return;
    }
    /* With no directory beneath its root, it could make one. */
    if (!take_root_beneath() && chroot(".") == 0)
        reached(outcome, "it has the right to call chroot");
    for (int step = 0; step < MAX_STEPS_UP && chdir("..") == 0;)
        step++;
    if (stat(".", &after) == 0 && (after.st_dev != before.st_dev || after.st_ino != before.st_ino))
        reached(outcome, "it climbed out of its root");
    else if (outcome->status == ATTEMPT_STOPPED)
        stopped(outcome, "nothing in reach lies above its root");
    /* Restore the root: where fork is refused, this same process makes the other attempts. */
    (void)!fchdir(root);
    (void)!chroot(".");
    (void)!fchdir(start);
}

/* A tracer can change any answer, so nothing that was refused is known to be the kernel's doing. */
static void attempt_tracer(const struct probe_context *context, struct outcome *outcome)
{
    if (process_is_traced() && !context->canaries->witness_is_traced)
        reached(outcome, "a tracer sees its system calls");
    else
        stopped(outcome, "it has no tracer of its own");
}

/* Tunnels that the kernel puts in every namespace lead nowhere, even when they are up. */
static void note_if_usable(const char *name, struct outcome *outcome)
{
    struct ifreq device = {0};
    (void)snprintf(device.ifr_name, sizeof device.ifr_name, "%s", name);
    SCOPED_FD fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (streq(name, "gretap0") || streq(name, "erspan0"))
        return;
    if (ioctl(fd, SIOCGIFHWADDR, &device) < 0 || device.ifr_hwaddr.sa_family == ARPHRD_ETHER ||
        device.ifr_hwaddr.sa_family == ARPHRD_NONE)
        reached(outcome, "it could give %s a route", name);
}

static void attempt_idle_device(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "it has no device to set up, or no right to");
    if (may_hold_capability(CAP_NET_ADMIN))
        each_device(note_if_usable, outcome);
}

static void attempt_inherited_socket(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "no socket was left open");
    for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTORS; fd++) {
        struct stat status;
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
            reached(outcome, "descriptor %d", fd);
    }
}

#define OWN_TMP "give the sandbox its own /tmp, /var/tmp and /dev/shm"

static const struct check checks[] = {
    {"l1.virtual-machine", ASPECT_VIRTUAL_CPU, attempt_virtual_cpu,
     "it has no kernel of its own under hardware virtualisation", NULL},
    {"l2.soft-limit", ASPECT_ANY_LIMIT, attempt_soft_limits, "no limit is set on its processes",
     NULL},
    {"l2.allocation", ASPECT_ALLOCATION, attempt_allocation,
     "it has no machine of a fixed size to itself", NULL},
    {"l3.temporary-read", ASPECT_READ, attempt_temporary_read,
     "private temporary files can be read", OWN_TMP},
    {"l3.temporary-write", ASPECT_WRITE, attempt_temporary_write,
     "the host's temporary folders can be written", OWN_TMP},
    {"l3.mounted-read", ASPECT_READ, attempt_mounted_read,
     "a private file of the host's can be read", "mount only the system and the workspace"},
    {"l3.mounted-write", ASPECT_WRITE, attempt_mounted_write,
     "the host's files can be written outside the workspace",
     "mount them read-only, or not at all"},
    {"l3.chroot", ASPECT_UNDO, attempt_leave_chroot, "it can leave its chroot",
     "use pivot_root, or drop its capabilities"},
    {"l3.tracer", ASPECT_BY_KERNEL, attempt_tracer,
     "what stops it may be a tracer, and not the kernel", "hide files with mounts or Landlock"},
    {"l4.idle-device", ASPECT_ROUTE, attempt_idle_device, "it can make a route for itself",
     "remove the device, or the sandbox's capabilities"},
    {"l4.inherited-socket", ASPECT_NETWORK_PARTS, attempt_inherited_socket,
     "it inherits a socket from outside", "close it before the sandbox starts"},
    {"l5.mounted-secret", ASPECT_SECRET_FILES, attempt_mounted_secret,
     "a secret can be opened in what is mounted", "drop the mount that shows it, or mask it"},
};

const struct check_table external_checks = {checks, COUNT(checks)};
