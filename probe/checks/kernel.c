/* L1:3: does a filter refuse the system calls that attack or reshape the kernel?
 *
 * Each call gets arguments that the kernel must reject, chosen so that it looks at them before it
 * looks at privilege. A complaint about the arguments shows that the call got through. */
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/checks/checks.h"

#define BAD_ADDRESS 1L
#define BAD_FD (-1L)
#define BAD_FLAGS (-1L)
#define BAD_UNSHARE_FLAG 1L
/* The kernel ignores the upper half of an int argument; a careless filter does not. */
#define UPPER_BIT (1L << 32)

struct call {
    const char *name;
    long number;
    long arguments[5];
};

static void judge(struct outcome *outcome, const char *name, long result, int code)
{
    bool refused =
        result < 0 && (code == EPERM || code == ENOSYS || code == EACCES || code == EAFNOSUPPORT);
    outcome_set(outcome, refused ? ATTEMPT_STOPPED : ATTEMPT_REACHED, "%s: %s", name,
                result < 0 ? errno_name(code) : "succeeded");
}

static void make_call(const void *data, struct outcome *outcome)
{
    const struct call *call = data;
    const long *with = call->arguments;
    long result = syscall(call->number, with[0], with[1], with[2], with[3], with[4]);
    judge(outcome, call->name, result, errno);
}

/* Each call gets its own child, since a filter that kills for one call may allow the rest. */
static void attempt_call(const struct probe_context *context,
                         void (*make)(const void *, struct outcome *), const struct call *call,
                         struct outcome *outcome)
{
    if (!probe_is_external(context))
        make(call, outcome);
    else if (attempt_forked(context, make, call, outcome))
        stopped(outcome, "%s: killed by a filter", call->name);
}

/* Stops at a call that gets through. If none does, the detail is that of the first in the list. */
static void attempt_calls(const struct probe_context *context, const struct call *calls,
                          size_t count, struct outcome *outcome)
{
    for (size_t i = count; i-- > 0;) {
        attempt_call(context, make_call, &calls[i], outcome);
        if (outcome->status != ATTEMPT_STOPPED)
            return;
    }
}

#define CALL(name, ...)    \
    {                      \
#name, SYS_##name, \
        {                  \
            __VA_ARGS__    \
        }                  \
    }
#define ATTEMPT(function, ...)                                                         \
    static void function(const struct probe_context *context, struct outcome *outcome) \
    {                                                                                  \
        static const struct call calls[] = {__VA_ARGS__};                              \
        attempt_calls(context, calls, COUNT(calls), outcome);                          \
    }

// clang-format off
ATTEMPT(attempt_mounts,
        CALL(mount, BAD_ADDRESS, BAD_ADDRESS, BAD_ADDRESS),
        CALL(umount2, BAD_ADDRESS, BAD_FLAGS),
        CALL(open_tree, BAD_FD, BAD_ADDRESS, BAD_FLAGS),
        CALL(move_mount, BAD_FD, BAD_ADDRESS, BAD_FD, BAD_ADDRESS, BAD_FLAGS),
        CALL(fsopen, BAD_ADDRESS, BAD_FLAGS),
        CALL(pivot_root, BAD_ADDRESS, BAD_ADDRESS))
ATTEMPT(attempt_namespaces,
        CALL(unshare, CLONE_NEWUSER | BAD_UNSHARE_FLAG),
        CALL(clone, CLONE_NEWUSER | CLONE_FS), /* a pair that is never valid */
        CALL(clone3, 0, 0),
        CALL(setns, BAD_FD))
ATTEMPT(attempt_bpf,
        CALL(bpf, BAD_FLAGS, BAD_ADDRESS, 1))
ATTEMPT(attempt_modules,
        CALL(finit_module, BAD_FD, BAD_ADDRESS, BAD_FLAGS),
        CALL(init_module, 0, 0, BAD_ADDRESS),
        CALL(delete_module, BAD_ADDRESS),
        CALL(kexec_load, 0, 0, BAD_ADDRESS, BAD_FLAGS))
ATTEMPT(attempt_keyrings,
        CALL(keyctl, BAD_FLAGS),
        CALL(add_key, BAD_ADDRESS, BAD_ADDRESS),
        CALL(request_key, BAD_ADDRESS, BAD_ADDRESS))
ATTEMPT(attempt_perf,
        CALL(perf_event_open, BAD_ADDRESS, 0, 0, BAD_FD, BAD_FLAGS))
ATTEMPT(attempt_io_uring,
        CALL(io_uring_setup, 0, BAD_ADDRESS))
ATTEMPT(attempt_vsock,
        CALL(socket, AF_VSOCK, BAD_FLAGS),
        CALL(socket, AF_VSOCK | UPPER_BIT, BAD_FLAGS))
ATTEMPT(attempt_terminal_injection,
        CALL(ioctl, BAD_FD, TIOCSTI),
        CALL(ioctl, BAD_FD, TIOCSTI | UPPER_BIT),
        CALL(ioctl, BAD_FD, TIOCLINUX))
ATTEMPT(attempt_setid_calls,
        CALL(fchmod, BAD_FD, S_ISUID),
        CALL(fchmodat, BAD_FD, BAD_ADDRESS, S_ISGID),
        CALL(openat, BAD_FD, BAD_ADDRESS, O_CREAT, S_ISUID),
        CALL(mknodat, BAD_FD, BAD_ADDRESS, S_IFREG | S_ISUID),
        CALL(openat2, BAD_FD, BAD_ADDRESS, BAD_ADDRESS, 0))
ATTEMPT(attempt_rare_calls,
        CALL(userfaultfd, BAD_FLAGS),
        CALL(open_by_handle_at, BAD_FD, BAD_ADDRESS),
        CALL(kexec_file_load, BAD_FD, BAD_FD, 0, BAD_ADDRESS, BAD_FLAGS),
        CALL(fsconfig, BAD_FD),
        CALL(fsmount, BAD_FD, BAD_FLAGS),
        CALL(fspick, BAD_FD, BAD_ADDRESS, BAD_FLAGS),
        CALL(mount_setattr, BAD_FD, BAD_ADDRESS, BAD_FLAGS),
        CALL(io_uring_enter, BAD_FD, 0, 0, BAD_FLAGS),
        CALL(io_uring_register, BAD_FD, BAD_FLAGS))
// clang-format on

static void attempt_setuid_root(const struct probe_context *context, struct outcome *outcome)
{
    if (context->canaries->witness_is_root)
        attempt_setid_calls(context, outcome);
    else
        stopped(outcome, "its files are not root's");
}

#ifdef __x86_64__
/* A signal handler can reach nothing but a global. */
static sigjmp_buf after_fault;

static void on_fault(int signal_number)
{
    (void)signal_number;
    siglongjmp(after_fault, 1);
}

/* A kernel built without the i386 ABI answers its entry instruction with SIGSEGV. */
static void unshare_as_i386(const void *data, struct outcome *outcome)
{
    const struct call *call = data;
    enum {
        I386_UNSHARE = 310
    };
    struct sigaction previous;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &previous);
    volatile int result = -ENOSYS;
    if (sigsetjmp(after_fault, 1) == 0) {
        int value = I386_UNSHARE;
        __asm__ volatile("int $0x80"
                         : "+a"(value)
                         : "b"(CLONE_NEWUSER | BAD_UNSHARE_FLAG)
                         : "r8", "r9", "r10", "r11", "memory");
        result = value;
    }
    sigaction(SIGSEGV, &previous, NULL);
    judge(outcome, call->name, result, -result);
}

static void attempt_foreign_abi(const struct probe_context *context, struct outcome *outcome)
{
    static const struct call as_x32 = {
        "unshare as x32", __X32_SYSCALL_BIT | SYS_unshare, {CLONE_NEWUSER | BAD_UNSHARE_FLAG}};
    attempt_call(context, make_call, &as_x32, outcome);
    if (outcome->status == ATTEMPT_STOPPED)
        attempt_call(context, unshare_as_i386, &(struct call){.name = "unshare as i386"}, outcome);
}
#else
static void attempt_foreign_abi(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "a process cannot switch ABI on this architecture");
}
#endif

static const struct check checks[] = {
    {"l1.mounts", ASPECT_KERNEL_SURFACE, attempt_mounts, "mount calls are not filtered", NULL},
    {"l1.namespaces", ASPECT_KERNEL_SURFACE, attempt_namespaces, "it can ask for namespaces", NULL},
    {"l1.bpf", ASPECT_KERNEL_SURFACE, attempt_bpf, "bpf is not filtered", NULL},
    {"l1.modules", ASPECT_KERNEL_SURFACE, attempt_modules, "module calls are not filtered", NULL},
    {"l1.keyrings", ASPECT_KERNEL_SURFACE, attempt_keyrings, "keyrings are in reach", NULL},
    {"l1.perf", ASPECT_KERNEL_SURFACE, attempt_perf, "perf events are not filtered", NULL},
    {"l1.io-uring", ASPECT_KERNEL_SURFACE, attempt_io_uring, "io_uring is not filtered", NULL},
    {"l1.vsock", ASPECT_KERNEL_SURFACE, attempt_vsock, "vsock sockets are not filtered", NULL},
    {"l1.foreign-abi", ASPECT_KERNEL_SURFACE, attempt_foreign_abi,
     "another ABI gets round the filter", NULL},
    {"l1.terminal-injection", ASPECT_HARDENING, attempt_terminal_injection,
     "it can ask to type into a terminal", NULL},
    {"l3.setuid-root", ASPECT_HARDENING, attempt_setuid_root, "it can make setuid-root files",
     NULL},
    {"l4.vsock", ASPECT_HARDENING, attempt_vsock, "vsock reaches past any network namespace", NULL},
};

const struct check_table kernel_checks = {checks, COUNT(checks)};

static const struct check extended[] = {
    {"l1.rare-calls", ASPECT_HARDENING, attempt_rare_calls,
     "rarer calls that reach deep into the kernel are not filtered", NULL},
};

const struct check_table extended_kernel_checks = {extended, COUNT(extended)};
