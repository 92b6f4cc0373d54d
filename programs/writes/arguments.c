/* Reads the many system calls that write as a few operations. */
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <utime.h>

#include "programs/writes/call.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

enum {
    PAGE_BYTES = 4096 /* divides every page size */
};

/* `layout` has a letter for each argument:
 *
 *     d, p  the first operand's descriptor and path    D, P  the second's
 *     f     flags    v  a value    t  a text           h  struct open_how
 *     a     a socket's address     x  an attribute's value, before its size
 *     s, m, u  times: as two struct timespec, as two struct timeval, or as struct utimbuf
 */
static const struct signature {
    int number;
    enum operation operation;
    const char *layout;
    unsigned flags;
} signatures[] = {
    {SYS_openat, OP_OPEN, "dpfv", 0},
    {SYS_openat2, OP_OPEN, "dph", 0},
    {SYS_mkdirat, OP_MKDIR, "dpv", 0},
    {SYS_mknodat, OP_MKNOD, "dpvv", 0},
    {SYS_symlinkat, OP_SYMLINK, "tdp", 0},
    {SYS_bind, OP_BIND, "va", 0},
    {SYS_linkat, OP_LINK, "dpDPf", 0},
    {SYS_renameat, OP_RENAME, "dpDP", 0},
    {SYS_renameat2, OP_RENAME, "dpDPf", 0},
    {SYS_unlinkat, OP_UNLINK, "dpf", 0},
    {SYS_faccessat, OP_ACCESS, "dpv", 0},
    {SYS_faccessat2, OP_ACCESS, "dpvf", 0},
    {SYS_truncate, OP_TRUNCATE, "pv", 0},
    {SYS_fchmod, OP_CHMOD, "dv", 0},
    {SYS_fchmodat, OP_CHMOD, "dpv", 0},
    {SYS_fchmodat2, OP_CHMOD, "dpvf", 0},
    {SYS_fchown, OP_CHOWN, "dvv", 0},
    {SYS_fchownat, OP_CHOWN, "dpvvf", 0},
    {SYS_utimensat, OP_TIMES, "dpsf", 0},
    {SYS_setxattr, OP_SET_ATTRIBUTE, "ptxvv", 0},
    {SYS_lsetxattr, OP_SET_ATTRIBUTE, "ptxvv", AT_SYMLINK_NOFOLLOW},
    {SYS_fsetxattr, OP_SET_ATTRIBUTE, "dtxvv", 0},
    {SYS_removexattr, OP_REMOVE_ATTRIBUTE, "pt", 0},
    {SYS_lremovexattr, OP_REMOVE_ATTRIBUTE, "pt", AT_SYMLINK_NOFOLLOW},
    {SYS_fremovexattr, OP_REMOVE_ATTRIBUTE, "dt", 0},
#ifdef SYS_open
    {SYS_open, OP_OPEN, "pfv", 0},
    {SYS_creat, OP_OPEN, "pv", O_WRONLY | O_CREAT | O_TRUNC},
    {SYS_mkdir, OP_MKDIR, "pv", 0},
    {SYS_mknod, OP_MKNOD, "pvv", 0},
    {SYS_symlink, OP_SYMLINK, "tp", 0},
    {SYS_link, OP_LINK, "pP", 0},
    {SYS_rename, OP_RENAME, "pP", 0},
    {SYS_unlink, OP_UNLINK, "p", 0},
    {SYS_rmdir, OP_UNLINK, "p", AT_REMOVEDIR},
    {SYS_access, OP_ACCESS, "pv", 0},
    {SYS_chmod, OP_CHMOD, "pv", 0},
    {SYS_chown, OP_CHOWN, "pvv", 0},
    {SYS_lchown, OP_CHOWN, "pvv", AT_SYMLINK_NOFOLLOW},
    {SYS_futimesat, OP_TIMES, "dpm", 0},
    {SYS_utimes, OP_TIMES, "pm", 0},
    {SYS_utime, OP_TIMES, "pu", 0},
#endif
};

static const struct signature *find_signature(int number)
{
    array_each(signature, signatures) {
        if (signature->number == number)
            return signature;
    }
    return NULL;
}

bool call_is_write(int number)
{
    return find_signature(number) != NULL;
}

static int read_bytes(const struct call *call, uint64_t address, void *bytes, size_t length)
{
    struct iovec here = {bytes, length};
    struct iovec there = {(void *)(uintptr_t)address, length};
    errno = EFAULT;
    ssize_t got = process_vm_readv((pid_t)call->notification->pid, &here, 1, &there, 1, 0);
    return got == (ssize_t)length ? 0 : -1;
}

/* Page by page, as the text may end just before one that is not mapped. */
static const char *read_text(struct call *call, uint64_t address)
{
    char text[PATH_MAX + PAGE_BYTES];
    for (size_t done = 0; done < PATH_MAX;) {
        size_t length = PAGE_BYTES - (address + done) % PAGE_BYTES;
        if (read_bytes(call, address + done, text + done, length) < 0)
            return NULL;
        const char *end = memchr(text + done, '\0', length);
        if (end && end - text < PATH_MAX)
            return pool_copy(&call->pool, text);
        done += length;
    }
    errno = ENAMETOOLONG;
    return NULL;
}

static int read_path(struct call *call, uint64_t address, struct operand *operand)
{
    if (address == 0 && call->operation == OP_TIMES && operand->base != AT_FDCWD)
        return 0;
    return (operand->path = read_text(call, address)) ? 0 : -1;
}

static int read_how(struct call *call, const __u64 *given)
{
    struct open_how how;
    errno = EINVAL;
    if (given[1] < sizeof how || read_bytes(call, given[0], &how, sizeof how) < 0 ||
        how.flags > UINT_MAX)
        return -1;
    call->flags = (unsigned)how.flags;
    call->values[0] = how.mode;
    call->values[1] = how.resolve;
    return 0;
}

/* Fails for any address but a Unix socket's path. */
static int read_address(struct call *call, const __u64 *given)
{
    struct sockaddr_un address = {0};
    size_t length = (uint32_t)given[1];
    errno = EINVAL;
    if (length > sizeof address || read_bytes(call, given[0], &address, length) < 0 ||
        address.sun_family != AF_UNIX || !address.sun_path[0])
        return -1;
    call->file.path = pool_copy_n(&call->pool, address.sun_path,
                                  strnlen(address.sun_path, sizeof address.sun_path));
    return 0;
}

static int read_times(struct call *call, char form, uint64_t address)
{
    struct timespec *times = pool_alloc(&call->pool, 2 * sizeof *times);
    struct timeval coarse[2];
    struct utimbuf seconds;
    call->data = times;
    if (form == 's')
        return read_bytes(call, address, times, 2 * sizeof *times);
    if (form == 'u') {
        if (read_bytes(call, address, &seconds, sizeof seconds) < 0)
            return -1;
        times[0].tv_sec = seconds.actime;
        times[1].tv_sec = seconds.modtime;
        return 0;
    }
    if (read_bytes(call, address, coarse, sizeof coarse) < 0)
        return -1;
    errno = EINVAL;
    for (size_t i = 0; i < COUNT(coarse); i++) {
        if (coarse[i].tv_usec < 0 || coarse[i].tv_usec >= 1000000)
            return -1;
        TIMEVAL_TO_TIMESPEC(&coarse[i], &times[i]);
    }
    return 0;
}

static int read_value(struct call *call, const __u64 *given)
{
    errno = E2BIG;
    if (given[1] > XATTR_SIZE_MAX)
        return -1;
    void *value = pool_alloc(&call->pool, given[1]);
    call->data = value;
    return read_bytes(call, given[0], value, given[1]);
}

/* GIVEN starts at the argument that LETTER describes. */
static int read_argument(struct call *call, char letter, const __u64 *given)
{
    switch (letter) {
    case 'd':
    case 'D':
        (letter == 'd' ? &call->file : &call->other)->base = (int)given[0];
        return 0;
    case 'p':
    case 'P':
        return read_path(call, given[0], letter == 'p' ? &call->file : &call->other);
    case 'f':
        call->flags = (unsigned)given[0];
        return 0;
    case 't':
        return (call->text = read_text(call, given[0])) ? 0 : -1;
    case 'h':
        return read_how(call, given);
    case 'a':
        return read_address(call, given);
    case 'x':
        return read_value(call, given);
    default:
        return given[0] ? read_times(call, letter, given[0]) : 0;
    }
}

int call_read(struct call *call)
{
    const struct signature *signature = find_signature(call->notification->data.nr);
    const __u64 *given = call->notification->data.args;
    call->operation = signature->operation;
    call->flags = signature->flags;
    call->file.base = call->other.base = AT_FDCWD;
    size_t values = 0;
    for (const char *letter = signature->layout; *letter; letter++, given++) {
        if (*letter == 'v')
            call->values[values++] = *given;
        else if (read_argument(call, *letter, given) < 0)
            return -1;
    }
    return 0;
}
