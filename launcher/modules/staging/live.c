#include "launcher/modules/staging/live.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/loop.h"

#define SOCKET_FILE "memory"

enum {
    BACKLOG = 8,
    ANSWER_MS = 30 * 1000
};

/* By descriptor, as the stage's own path may be too long for an address. */
static struct sockaddr_un address_of(const struct stage *stage)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_FILE,
                   stage->fd);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int live_listen(const struct stage *stage)
{
    struct sockaddr_un address = address_of(stage);
    live_remove(stage);
    SCOPED_FD fd = new_socket();
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, BACKLOG) < 0)
        return -1;
    return fd_take(&fd);
}

void live_lend(int listener, int memory)
{
    SCOPED_FD caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (caller >= 0)
        (void)channel_send_fds(caller, "", 1, &memory, 1);
}

void live_remove(const struct stage *stage)
{
    (void)unlinkat(stage->fd, SOCKET_FILE, 0);
}

int live_borrow(const struct stage *stage)
{
    struct sockaddr_un address = address_of(stage);
    SCOPED_FD fd = new_socket();
    int memory = -1;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !fd_wait(fd, POLLIN, ANSWER_MS) || channel_receive_all(fd, &(char){0}, 1, &memory, 1) < 0)
        return -1;
    return memory;
}
