#include "common/inotify.h"

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/channel.h"
#include "common/fd.h"

enum {
    MAX_PENDING = 4
};

/* The kernel's worker closes one instance at a time, and each counts against its user's limit
 * until then. So a pending close holds one of a few abstract socket names. */
static bool take_slot(int socket)
{
    for (int slot = 0; slot < MAX_PENDING; slot++) {
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "astbox-close-%d", slot);
        size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length;
        if (bind(socket, (const struct sockaddr *)&name, (socklen_t)size) == 0)
            return true;
    }
    return false;
}

/* FD is queued on a socket, with that socket itself. Once nothing else refers to either, the
 * garbage collector of Unix sockets closes both. It runs in a worker since Linux 6.9. On an older
 * kernel, or if a step fails, the wait is this process's. */
void inotify_close(int *fd)
{
    int ends[2] = {-1, -1};
    if (*fd >= 0 && channel_open(ends) == 0 && take_slot(ends[0]))
        (void)channel_send_fds(ends[1], "", 1, (int[]){*fd, ends[0]}, 2);
    fd_close(fd);
    fd_close(&ends[0]);
    fd_close(&ends[1]); /* releasing a socket starts the collector */
}
