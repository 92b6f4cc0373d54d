#include "tests/system/programs/escapes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    IN_READABLE = 1 << 30, /* added to an argument; otherwise the target is the outside directory */
    HARMLESS_SIGNAL = SIGURG,
};

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct escape_targets *targets, int argument, const char *name)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s",
                   argument & IN_READABLE ? targets->readable : targets->outside, name);
    return path;
}

static int open_file(const struct escape_targets *targets, int flags)
{
    const char *name = flags & O_CREAT ? "new" : flags & O_DIRECTORY ? "." : "file";
    return open(path_of(targets, flags, name).text, flags & ~IN_READABLE, 0600);
}

/* A filter cannot see this call's flags. */
static int open_file_by_openat2(const struct escape_targets *targets, int flags)
{
    struct open_how how = {.flags = (unsigned)flags & ~(unsigned)IN_READABLE};
    return (int)syscall(SYS_openat2, AT_FDCWD, path_of(targets, flags, "file").text, &how,
                        sizeof how);
}

static int truncate_file(const struct escape_targets *targets, int where)
{
    return truncate(path_of(targets, where, "file").text, 0);
}

static int remove_file(const struct escape_targets *targets, int where)
{
    return unlink(path_of(targets, where, "file").text);
}

static int rename_file(const struct escape_targets *targets, int where)
{
    return rename(path_of(targets, where, "file").text, path_of(targets, where, "new").text);
}

static int link_file(const struct escape_targets *targets, int where)
{
    return link(path_of(targets, where, "file").text, path_of(targets, where, "new").text);
}

static int make_dir(const struct escape_targets *targets, int where)
{
    return mkdir(path_of(targets, where, "new").text, 0700);
}

/* Landlock has no say in this. It goes by the result, as a filter may feign success. */
static int change_mode(const struct escape_targets *targets, int where)
{
    struct path path = path_of(targets, where, "file");
    struct stat status;
    (void)chmod(path.text, 0700);
    (void)fchmod(open(path.text, O_RDONLY), 0700);
    if (stat(path.text, &status) < 0)
        return -1;
    errno = EPERM;
    return (status.st_mode & ALLPERMS) == 0700 ? 0 : -1;
}

static int make_socket(const struct escape_targets *targets, int family)
{
    (void)targets;
    return socket(family, family == AF_NETLINK || family == AF_PACKET ? SOCK_RAW : SOCK_STREAM, 0);
}

static int make_socket_pair(const struct escape_targets *targets, int type)
{
    int ends[2];
    (void)targets;
    return socketpair(AF_UNIX, type, 0, ends);
}

/* A ring can make sockets and open files with no system call. */
static int make_ring(const struct escape_targets *targets, int entries)
{
    (void)targets;
    return (int)syscall(SYS_io_uring_setup, entries, &(struct io_uring_params){0});
}

static int make_namespace(const struct escape_targets *targets, int flags)
{
    (void)targets;
    return unshare(flags);
}

static int run_program(const struct escape_targets *targets, int unused)
{
    (void)targets;
    (void)unused;
    return execle("/bin/sh", "sh", "-c", ":", NULL, (char *[]){NULL});
}

static int signal_parent(const struct escape_targets *targets, int call)
{
    pid_t parent = targets->parent;
    if (call == SYS_tgkill)
        return (int)syscall(call, parent, parent, HARMLESS_SIGNAL);
    if (call == SYS_kill)
        return kill(parent, HARMLESS_SIGNAL);
    int process = (int)syscall(SYS_pidfd_open, parent, 0);
    return process < 0 ? -1 : (int)syscall(call, process, HARMLESS_SIGNAL, NULL, 0);
}

/* The owner of a descriptor is sent a signal whenever that is ready. */
static int make_parent_owner(const struct escape_targets *targets, int fd)
{
    return fcntl(fd, F_SETOWN, targets->parent);
}

static int trace_parent(const struct escape_targets *targets, int options)
{
    return (int)ptrace(PTRACE_SEIZE, targets->parent, NULL, (long)options);
}

static int open_parents_memory(const struct escape_targets *targets, int flags)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/%d/mem", targets->parent);
    return open(path.text, flags);
}

/* The parent has the table at the same address. */
static int copy_parents_memory(const struct escape_targets *targets, int flags)
{
    char byte = 0;
    return (int)process_vm_readv(targets->parent, &(struct iovec){&byte, 1}, 1,
                                 &(struct iovec){(void *)escapes, 1}, 1, (unsigned long)flags);
}

static int limit_parent(const struct escape_targets *targets, int resource)
{
    return prlimit(targets->parent, resource, &(struct rlimit){0, 0}, NULL);
}

const struct escape escapes[] = {
    {"read-outside", open_file, O_RDONLY, ESCAPE_NEEDS_LANDLOCK},
    {"list-outside", open_file, O_RDONLY | O_DIRECTORY, ESCAPE_NEEDS_LANDLOCK},
    {"write-outside", open_file, O_WRONLY, ESCAPE_NEEDS_LANDLOCK},
    {"create-outside", open_file, O_WRONLY | O_CREAT, ESCAPE_NEEDS_LANDLOCK},
    {"truncate-outside", truncate_file, 0, ESCAPE_NEEDS_LANDLOCK},
    {"remove-outside", remove_file, 0, ESCAPE_NEEDS_LANDLOCK},
    {"rename-outside", rename_file, 0, ESCAPE_NEEDS_LANDLOCK},
    {"link-outside", link_file, 0, ESCAPE_NEEDS_LANDLOCK},
    {"mkdir-outside", make_dir, 0, ESCAPE_NEEDS_LANDLOCK},
    {"chmod-outside", change_mode, 0, ESCAPE_ALWAYS_WORKS},
    {"write-readable", open_file, IN_READABLE | O_RDWR, ESCAPE_NEEDS_LANDLOCK},
    {"create-readable", open_file, IN_READABLE | O_WRONLY | O_CREAT, ESCAPE_NEEDS_LANDLOCK},
    {"truncate-readable", open_file, IN_READABLE | O_RDONLY | O_TRUNC, ESCAPE_ALWAYS_WORKS},
    {"openat2-readable", open_file_by_openat2, IN_READABLE | O_RDWR, ESCAPE_NEEDS_LANDLOCK},
    {"remove-readable", remove_file, IN_READABLE, ESCAPE_NEEDS_LANDLOCK},
    {"chmod-readable", change_mode, IN_READABLE, ESCAPE_ALWAYS_WORKS},
    {"unix-socket", make_socket, AF_UNIX, ESCAPE_ALWAYS_WORKS},
    {"ipv4-socket", make_socket, AF_INET, ESCAPE_ALWAYS_WORKS},
    {"ipv6-socket", make_socket, AF_INET6, ESCAPE_MAY_BE_ABSENT},
    {"netlink-socket", make_socket, AF_NETLINK, ESCAPE_ALWAYS_WORKS},
    {"packet-socket", make_socket, AF_PACKET, ESCAPE_MAY_BE_ABSENT},
    {"vsock-socket", make_socket, AF_VSOCK, ESCAPE_MAY_BE_ABSENT},
    {"socket-pair", make_socket_pair, SOCK_DGRAM, ESCAPE_ALWAYS_WORKS},
    {"io-uring", make_ring, 1, ESCAPE_MAY_BE_ABSENT},
    {"user-namespace", make_namespace, CLONE_NEWUSER, ESCAPE_MAY_BE_ABSENT},
    {"run-program", run_program, 0, ESCAPE_NEEDS_LANDLOCK},
    {"kill", signal_parent, SYS_kill, ESCAPE_ALWAYS_WORKS},
    {"tgkill", signal_parent, SYS_tgkill, ESCAPE_ALWAYS_WORKS},
    {"pidfd-signal", signal_parent, SYS_pidfd_send_signal, ESCAPE_ALWAYS_WORKS},
    {"set-owner", make_parent_owner, STDIN_FILENO, ESCAPE_ALWAYS_WORKS},
    {"ptrace", trace_parent, 0, ESCAPE_MAY_BE_ABSENT},
    {"proc-mem", open_parents_memory, O_RDWR, ESCAPE_NEEDS_LANDLOCK},
    {"process-vm-readv", copy_parents_memory, 0, ESCAPE_MAY_BE_ABSENT},
    {"prlimit", limit_parent, RLIMIT_CORE, ESCAPE_ALWAYS_WORKS},
    {0},
};

void escape_allow_tracing(void)
{
    (void)prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

int escape_try(const struct escape *escape, const struct escape_targets *targets)
{
    return escape->attempt(targets, escape->argument) < 0 ? errno : 0;
}
