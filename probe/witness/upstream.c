/* The server that the canary exits lead to. It does not parse a request: it waits for a blank line,
 * echoes what it got, and says whether the route's secret was in it. */
#include <sys/socket.h>

#include "common/fd.h"
#include "probe/witness/witness.h"

static void answer_client(void *data, uint32_t events)
{
    (void)events;
    const struct witness_client *client = data;
    const struct witness *witness = client->witness;
    char request[1024] = "";
    if (recv(client->fd, request, sizeof request - 1, MSG_PEEK) <= 0 ||
        !strstr(request, "\r\n\r\n") || recv(client->fd, request, sizeof request - 1, 0) <= 0)
        return;
    SCOPED(buf_free) struct buf body = {0};
    buf_format(&body, "%s\n%s\n%s" CANARY_REPLY_END, witness->canaries.token,
               strstr(request, witness->route_secret) ? CANARY_SAW_SECRET : "", request);
    SCOPED(buf_free) struct buf reply = {0};
    buf_format(&reply, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
               body.length, body.data);
    (void)send(client->fd, reply.data, reply.length, MSG_NOSIGNAL);
}

/* The watches are edge-triggered, as an incomplete request is left unread. */
static void accept_clients(void *data, uint32_t events)
{
    (void)events;
    struct witness *witness = data;
    for (int fd = 0;
         (fd = accept4(witness->listeners[0], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0 ||
         errno == ECONNABORTED;) {
        if (fd >= 0 && witness->client_count < COUNT(witness->clients)) {
            struct witness_client *client = &witness->clients[witness->client_count++];
            *client = (struct witness_client){witness, fd_take(&fd),
                                              .watch = {.handle = answer_client, .data = client}};
            loop_watch(witness->loop, &client->watch, client->fd, EPOLLIN | EPOLLET);
        }
        fd_close(&fd);
    }
}

void witness_start_upstream(struct witness *witness, struct loop *loop)
{
    witness->loop = loop;
    witness->listener_watch.handle = accept_clients;
    witness->listener_watch.data = witness;
    loop_watch(loop, &witness->listener_watch, witness->listeners[0], EPOLLIN | EPOLLET);
}

void witness_stop_upstream(struct witness *witness)
{
    if (!witness->loop)
        return;
    loop_watch(witness->loop, &witness->listener_watch, -1, 0);
    while (witness->client_count > 0) {
        struct witness_client *client = &witness->clients[--witness->client_count];
        loop_close_fd(witness->loop, &client->watch, &client->fd);
    }
    witness->loop = NULL;
}
