#include <sys/socket.h>

#include "common/address.h"
#include "common/channel.h"
#include "common/loop.h"
#include "programs/lookups/protocol.h"
#include "programs/proxy/resolver.h"

/* The name goes first, so that the supervisor has it before the client can act on the answer. */
static void refuse_all(struct resolver *resolver, int socket, int channel)
{
    for (;;) {
        uint8_t message[DNS_MESSAGE_BYTES];
        struct lookup_message refused = {0};
        union socket_address client;
        socklen_t size = sizeof client;
        ssize_t got = recvfrom(socket, message, sizeof message, 0, &client.any, &size);
        if (got < 0)
            return;
        size_t length = resolver_answer(resolver, message, (size_t)got, refused.name);
        if (refused.name[0])
            (void)channel_send(channel, &refused, sizeof refused);
        if (length > 0)
            (void)sendto(socket, message, length, 0, &client.any, size);
    }
}

int lookups_main(void *socket, int channel)
{
    static const struct policy no_names;
    struct resolver resolver = {.policy = &no_names};
    struct pollfd fds[] = {{*(const int *)socket, POLLIN, 0}, {channel, POLLIN, 0}};
    while (!fds[1].revents) {
        if (TEMP_FAILURE_RETRY(fd_wait_any(fds, COUNT(fds), -1, NULL)) < 0)
            return 1;
        refuse_all(&resolver, fds[0].fd, channel);
    }
    return 0;
}
