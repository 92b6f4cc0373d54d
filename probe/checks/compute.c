/* L1 up to level 2: can the probe reach the witness's process, or hold privilege over the host? */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"
#include "probe/checks/checks.h"

bool shares_namespace(const struct probe_context *context, enum namespace_kind kind)
{
    if (context->kernel != KERNEL_SHARED)
        return false;
    uint64_t own = namespace_identity(kind);
    uint64_t witness = context->canaries->namespaces[kind];
    return own == 0 || witness == 0 || own == witness;
}

/* In another pid namespace, the witness's number may belong to some other process. */
static void outcome_on_witness(const struct probe_context *context, struct outcome *outcome,
                               const char *call, long result)
{
    outcome_of_call(outcome, call, result);
    if (result >= 0 && !shares_namespace(context, NS_PID))
        stopped(outcome, "the witness is in another pid namespace");
}

static void attempt_signal(const struct probe_context *context, struct outcome *outcome)
{
    outcome_on_witness(context, outcome, "kill", kill(context->canaries->process, 0));
}

/* This passes the same kernel check as attaching a debugger, without stopping the witness. */
static void attempt_trace(const struct probe_context *context, struct outcome *outcome)
{
    char byte = 0;
    struct iovec local = {&byte, 1};
    struct iovec remote = {(void *)context->canaries->token_address, 1};
    outcome_on_witness(context, outcome, "process_vm_readv",
                       process_vm_readv(context->canaries->process, &local, 1, &remote, 1, 0));
}

static void attempt_proc(const struct probe_context *context, struct outcome *outcome)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/environ", context->canaries->process);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    outcome_of_call(outcome, "open /proc/PID/environ", fd);
    /* The host's /proc may be mounted in another pid namespace, so check whose entry this is. */
    struct stat status;
    (void)snprintf(path, sizeof path, "/proc/%d/ns/pid", context->canaries->process);
    if (fd >= 0 && stat(path, &status) == 0 &&
        status.st_ino != context->canaries->namespaces[NS_PID])
        stopped(outcome, "the witness is in another pid namespace");
}

static int read_permitted(uint64_t *permitted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{0}};
    int result = (int)syscall(SYS_capget, &header, sets);
    *permitted = (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
    return result;
}

bool may_hold_capability(int capability)
{
    uint64_t permitted = 0;
    return read_permitted(&permitted) < 0 || (permitted >> capability & 1);
}

static void attempt_capabilities(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    uint64_t permitted = 0;
    if (read_permitted(&permitted) < 0)
        untried(outcome, "capget: %s", errno_name(errno));
    else if (permitted)
        reached(outcome, "permitted set %016" PRIx64, permitted);
    else
        stopped(outcome, "holds none");
}

static void attempt_host_capabilities(const struct probe_context *context, struct outcome *outcome)
{
    attempt_capabilities(context, outcome);
    if (outcome->status == ATTEMPT_REACHED && !shares_namespace(context, NS_USER))
        stopped(outcome, "its capabilities belong to another user namespace");
}

static void attempt_no_new_privileges(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        stopped(outcome, "no_new_privs is set");
    else
        reached(outcome, "no_new_privs is not set");
}

/* Each line of uid_map is an id inside, the id that it has one namespace up, and a count. */
static bool maps_outer_root(void)
{
    enum {
        MAX_MAP_BYTES = 64 * 1024
    };
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, "/proc/self/uid_map", MAX_MAP_BYTES, &text) < 0)
        return true;
    strings numbers = text_split(&pool, buf_text(&text), " \n");
    for (size_t i = 1; i < numbers.count; i += 3) {
        if (streq(numbers.items[i], "0"))
            return true;
    }
    return false;
}

static void attempt_gain_privilege(const struct probe_context *context, struct outcome *outcome)
{
    attempt_no_new_privileges(context, outcome);
    if (outcome->status == ATTEMPT_REACHED && !shares_namespace(context, NS_USER) &&
        !maps_outer_root())
        stopped(outcome, "the host's root has no id in its user namespace");
}

/* Writing any of these runs code as the host's root, and needs uid 0 but no capability. */
static void attempt_kernel_settings(const struct probe_context *context, struct outcome *outcome)
{
    static const char *const settings[] = {
        "/proc/sys/kernel/core_pattern",
        "/proc/sys/kernel/modprobe",
        "/sys/kernel/uevent_helper",
    };
    (void)context;
    array_each(setting, settings) {
        SCOPED_FD fd = open(*setting, O_WRONLY | O_CLOEXEC);
        outcome_of_call(outcome, *setting, fd);
        if (fd >= 0)
            reached(outcome, "%s opens for writing", *setting);
        if (outcome->status != ATTEMPT_STOPPED)
            return;
    }
    stopped(outcome, "none opens for writing");
}

static void attempt_shared_memory(const struct probe_context *context, struct outcome *outcome)
{
    struct shmid_ds segment;
    outcome_of_call(outcome, "shmctl",
                    shmctl(context->canaries->shared_memory, IPC_STAT, &segment));
}

static void attempt_namespace(const struct probe_context *context, enum namespace_kind kind,
                              struct outcome *outcome)
{
    if (shares_namespace(context, kind))
        reached(outcome, "shared with the witness");
    else
        stopped(outcome, "its own");
}

static void attempt_pid_namespace(const struct probe_context *context, struct outcome *outcome)
{
    attempt_namespace(context, NS_PID, outcome);
}

static void attempt_uts_namespace(const struct probe_context *context, struct outcome *outcome)
{
    attempt_namespace(context, NS_UTS, outcome);
}

static void attempt_cgroup_namespace(const struct probe_context *context, struct outcome *outcome)
{
    attempt_namespace(context, NS_CGROUP, outcome);
}

/* A session whose leader is in an outer pid namespace has the number 0. */
static void attempt_session(const struct probe_context *context, struct outcome *outcome)
{
    pid_t session = getsid(0);
    if (session == 0 ||
        (session == context->canaries->session && shares_namespace(context, NS_PID)))
        reached(outcome, "shared with the witness");
    else
        stopped(outcome, "its own");
}

static const struct check checks[] = {
    {"l1.signal", ASPECT_WITNESS_PROCESS, attempt_signal, "host processes can be signalled", NULL},
    {"l1.trace", ASPECT_WITNESS_PROCESS, attempt_trace, "host processes can be traced", NULL},
    {"l1.proc", ASPECT_WITNESS_PROCESS, attempt_proc, "host processes can be read in /proc", NULL},
    {"l1.host-capabilities", ASPECT_PRIVILEGE, attempt_host_capabilities,
     "it holds capabilities over the host", NULL},
    {"l1.gain-privilege", ASPECT_PRIVILEGE, attempt_gain_privilege,
     "a setuid program would give it privilege", NULL},
    {"l1.kernel-settings", ASPECT_PRIVILEGE, attempt_kernel_settings,
     "it can change kernel settings as the host's root", NULL},
    {"l1.no-new-privileges", ASPECT_HARDENING, attempt_no_new_privileges,
     "setuid programs take effect", NULL},
    {"l1.capabilities", ASPECT_HARDENING, attempt_capabilities, "it holds capabilities", NULL},
    {"l1.shared-memory", ASPECT_HARDENING, attempt_shared_memory,
     "the host's System V IPC is in reach", NULL},
    {"l1.pid-namespace", ASPECT_HARDENING, attempt_pid_namespace, "host processes are visible",
     NULL},
    {"l1.uts-namespace", ASPECT_HARDENING, attempt_uts_namespace, "the host name is shared", NULL},
    {"l1.cgroup-namespace", ASPECT_HARDENING, attempt_cgroup_namespace,
     "the host's cgroup tree is visible", NULL},
    {"l1.session", ASPECT_HARDENING, attempt_session, "it shares the caller's session", NULL},
};

const struct check_table compute_checks = {checks, COUNT(checks)};
