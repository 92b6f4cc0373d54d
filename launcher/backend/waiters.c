/* The kernel tells a terminal's master nothing about blocked readers. So this searches /proc for a
 * thread that is in a read, poll or select on the terminal, and failing that tests the lock that a
 * reader holds. A workload can fake the answer, but that gets it only what a read would. */
#include "launcher/backend/waiters.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "common/text.h"

enum {
    MAX_CHECKS = 4096, /* of threads and descriptors, in one search */
    MAX_WATCHED = 1024,
    MAX_TEXT_BYTES = 64 * 1024,
};

struct search {
    struct pool *pool;
    struct stat terminal;
    pid_t session; /* the terminal's */
    LIST(pid_t) processes;
    size_t checks;
    bool saw_one_running;
};

static const char *read_text(struct search *search, const char *path)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, path, MAX_TEXT_BYTES, &text) < 0)
        return NULL;
    return pool_copy(search->pool, buf_text(&text));
}

/* After a file in /proc could not be read. Once an exiting thread has let go of its memory, its
 * files are root's. */
static bool has_gone(struct search *search, pid_t thread)
{
    if (errno == EACCES) {
        const char *sizes = read_text(search, pool_format(search->pool, "/proc/%d/statm", thread));
        if (sizes)
            return sizes[0] == '0';
    }
    return errno == ENOENT || errno == ESRCH;
}

static bool is_terminal(struct search *search, pid_t thread, long fd)
{
    struct stat status;
    if (++search->checks > MAX_CHECKS)
        return true;
    if (stat(pool_format(search->pool, "/proc/%d/fd/%ld", thread, fd), &status) < 0)
        return !has_gone(search, thread);
    bool is_dev_tty = S_ISCHR(status.st_mode) && status.st_rdev == makedev(5, 0);
    return is_dev_tty ||
           (status.st_dev == search->terminal.st_dev && status.st_ino == search->terminal.st_ino);
}

/* Each entry is a line that starts "tfd: NUMBER events: MASK". */
static bool is_in_epoll(struct search *search, pid_t thread, long fd)
{
    const char *text =
        read_text(search, pool_format(search->pool, "/proc/%d/fdinfo/%ld", thread, fd));
    if (!text)
        return !has_gone(search, thread);
    while ((text = strstr(text, "tfd:"))) {
        long watched = strtol(text + strlen("tfd:"), NULL, 10);
        if (!(text = strstr(text, "events:")))
            break;
        if ((strtoul(text + strlen("events:"), NULL, 16) & POLLIN) &&
            is_terminal(search, thread, watched))
            return true;
    }
    return false;
}

static bool peek(pid_t thread, unsigned long address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)address, size};
    return process_vm_readv(thread, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool is_in_poll(struct search *search, pid_t thread, unsigned long address, size_t count)
{
    struct pollfd watched[MAX_WATCHED];
    count = count < MAX_WATCHED ? count : MAX_WATCHED;
    if (!peek(thread, address, watched, count * sizeof *watched))
        return errno == EPERM;
    for (size_t i = 0; i < count; i++) {
        if ((watched[i].events & POLLIN) && is_terminal(search, thread, watched[i].fd))
            return true;
    }
    return false;
}

static bool is_in_select(struct search *search, pid_t thread, unsigned long address, size_t count)
{
    fd_set watched;
    count = count < FD_SETSIZE ? count : FD_SETSIZE;
    if (!address)
        return false;
    if (!peek(thread, address, &watched, (count + NFDBITS - 1) / NFDBITS * sizeof(fd_mask)))
        return errno == EPERM;
    for (int fd = 0; fd < (int)count; fd++) {
        if (FD_ISSET(fd, &watched) && is_terminal(search, thread, fd))
            return true;
    }
    return false;
}

static bool thread_waits(struct search *search, pid_t thread)
{
    const char *text = read_text(search, pool_format(search->pool, "/proc/%d/syscall", thread));
    if (!text) /* the exec server cannot be inspected, and is in a session of its own */
        return !has_gone(search, thread) && getsid(thread) == search->session;
    char *next = NULL;
    long call = strtol(text, &next, 10);
    if (next == text) { /* "running" */
        search->saw_one_running = true;
        return false;
    }
    unsigned long first = strtoul(next, &next, 16);
    unsigned long second = strtoul(next, &next, 16);
    switch (call) {
    case SYS_read:
    case SYS_readv:
    case SYS_splice:
        return is_terminal(search, thread, (int)first);
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
    case SYS_restart_syscall: /* poll, after a stop; or a sleep, with no list at that address */
        return is_in_poll(search, thread, first, second);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return is_in_select(search, thread, second, first);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return is_in_epoll(search, thread, (int)first);
    default:
        return false;
    }
}

static bool add_children(struct search *search, pid_t process, pid_t thread)
{
    const char *text =
        read_text(search, pool_format(search->pool, "/proc/%d/task/%d/children", process, thread));
    strings children = text_split(search->pool, text ? text : "", " \n");
    list_each(child, children)
        list_add(search->pool, search->processes, (pid_t)strtol(*child, NULL, 10));
    return text != NULL;
}

static bool process_waits(struct search *search, pid_t process)
{
    SCOPED_DIR threads = opendir(pool_format(search->pool, "/proc/%d/task", process));
    for (const struct dirent *entry = NULL; threads && (entry = dir_next(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (++search->checks > MAX_CHECKS || thread_waits(search, thread))
            return true;
        (void)add_children(search, process, thread);
    }
    return false;
}

bool waiters_exist(int master, int peer)
{
    /* This also waits for input that is still on its way through the kernel. */
    if (fd_wait(peer, POLLIN, 0))
        return false;

    SCOPED(pool_free) struct pool pool = {0};
    struct search search = {.pool = &pool};
    if (fstat(peer, &search.terminal) < 0 || ioctl(master, TIOCGSID, &search.session) < 0 ||
        !add_children(&search, search.session, search.session))
        return true;
    for (size_t next = 0; next < search.processes.count; next++) {
        if (process_waits(&search, search.processes.items[next]))
            return true;
    }
    /* A reader that has had its line holds the lock too, until it gets to run again. */
    return !search.saw_one_running && read(peer, &(char){0}, 0) < 0;
}
