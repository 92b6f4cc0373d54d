#include "launcher/cli/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    MAX_MESSAGE_BYTES = 1 << 20
};

/* Every descriptor of astbox's own is close-on-exec. */
static void list_inherited(struct pool *pool, struct daemon *daemon)
{
    SCOPED_DIR dir = opendir("/proc/self/fd");
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            list_add(pool, daemon->inherited, fd);
    }
}

/* Its size is fixed, and only what is written takes memory. */
static int open_messages(void)
{
    SCOPED_FD file = memfd_create("messages", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, MAX_MESSAGE_BYTES) < 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return -1;
    return fd_take(&file);
}

int daemon_fork(struct pool *pool, struct daemon *daemon, struct error *err)
{
    *daemon = (struct daemon){.messages = open_messages()};
    if (daemon->messages < 0)
        return fail_errno(err, "cannot prepare the sandbox's supervisor");
    (void)signal(SIGCHLD, SIG_DFL); /* or the child's status could be lost */
    int side = helper_fork_daemon(&daemon->process, err);
    if (side == 0)
        list_inherited(pool, daemon);
    return side;
}

int daemon_detach_streams(const struct daemon *daemon, struct error *err)
{
    SCOPED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(daemon->messages, STDERR_FILENO) < 0)
        return fail_errno(err, "cannot detach from the standard streams");
    return 0;
}

void daemon_close_inherited(struct daemon *daemon)
{
    list_each(fd, daemon->inherited)
        fd_close(fd);
}

void daemon_show_messages(int messages, off_t from)
{
    SCOPED(buf_free) struct buf text = {0};
    if (from >= 0 && fd_read_written(messages, from, &text) == 0)
        (void)fd_write_all(STDERR_FILENO, text.data, text.length);
}
