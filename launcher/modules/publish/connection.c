#include "launcher/modules/publish/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "common/fd.h"
#include "common/pool.h"
#include "common/tcp.h"

/* One direction. */
struct flow {
    size_t start;
    size_t end;
    bool has_ended;
    bool was_reset; /* by its source, so its destination is to be reset too */
    char bytes[65536];
};

struct connection {
    struct loop *loop;
    void (*ended)(void *data, struct connection *connection);
    void *data;
    int client;
    int server;
    int fallback; /* for IPv6, until the server has been reached */
    struct watch client_watch;
    struct watch server_watch;
    uint16_t port;
    bool is_connected;
    struct flow inward;
    struct flow outward;
};

/* Closing TO resets its connection, unless this has ended it in order. */
static void end_flow(struct flow *flow, int to)
{
    flow->has_ended = true;
    if (flow->was_reset) {
        /* A reset drops unsent data, so TO must count as writable only once it has none. */
        (void)setsockopt(to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int));
    } else {
        (void)shutdown(to, SHUT_WR);
        tcp_reset_on_close(to, false);
    }
}

/* BACK is the flow in the other direction. */
static void pump(struct flow *flow, struct flow *back, int from, int to)
{
    if (flow->start == flow->end && !flow->has_ended) {
        ssize_t length = recv(from, flow->bytes, sizeof flow->bytes, 0);
        if (length < 0 && errno == EAGAIN)
            return;
        flow->start = 0;
        flow->end = length > 0 ? (size_t)length : 0;
        flow->was_reset |= length < 0;
        if (length <= 0)
            end_flow(flow, to);
    }
    if (flow->start == flow->end)
        return;
    ssize_t sent = send(to, flow->bytes + flow->start, flow->end - flow->start, MSG_NOSIGNAL);
    /* If TO has gone, what it had sent must still be delivered, so BACK goes on. The kernel reports
     * a reset only once, and says EPIPE if an orderly end came before it. */
    flow->has_ended = sent < 0 && errno != EAGAIN;
    back->was_reset |= flow->has_ended && errno != EPIPE;
    flow->start = flow->has_ended ? flow->end : flow->start + (sent > 0 ? (size_t)sent : 0);
}

static bool awaits_reset(const struct flow *flow)
{
    return flow->was_reset && flow->has_ended;
}

static bool is_ready_for_reset(const struct flow *flow, int to)
{
    return awaits_reset(flow) && fd_wait(to, POLLOUT, 0);
}

static uint32_t interest(const struct flow *reading, const struct flow *writing)
{
    bool reads = reading->start == reading->end && !reading->has_ended;
    return (reads ? EPOLLIN : 0) |
           (writing->start < writing->end || awaits_reset(writing) ? EPOLLOUT : 0);
}

/* A socket with nothing to wait for leaves the loop, or its hang-up would be reported for ever. */
static void update_watches(struct connection *link)
{
    uint32_t client = link->is_connected ? interest(&link->inward, &link->outward) : 0;
    uint32_t server = link->is_connected ? interest(&link->outward, &link->inward) : EPOLLOUT;
    loop_watch(link->loop, &link->client_watch, client ? link->client : -1, client);
    loop_watch(link->loop, &link->server_watch, server ? link->server : -1, server);
}

static int start_connecting(struct connection *link, enum family family)
{
    if (loopback_connect(link->server, family, link->port) < 0)
        return -1;
    tcp_reset_on_close(link->server, true);
    return 0;
}

/* Returns whether the connection goes on. */
static bool advance(struct connection *link)
{
    int failure = 0;
    if (!link->is_connected)
        (void)getsockopt(link->server, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(int)});
    link->outward.was_reset |= failure == ECONNRESET; /* it was accepted, and is over already */
    if (failure && failure != ECONNRESET && failure != EPIPE) {
        loop_close_fd(link->loop, &link->server_watch, &link->server);
        link->server = fd_take(&link->fallback);
        return start_connecting(link, FAMILY_IPV6) == 0;
    }
    link->is_connected = true;
    fd_close(&link->fallback);
    pump(&link->inward, &link->outward, link->client, link->server);
    pump(&link->outward, &link->inward, link->server, link->client);
    if (link->inward.was_reset || link->outward.was_reset)
        return !is_ready_for_reset(&link->inward, link->server) &&
               !is_ready_for_reset(&link->outward, link->client);
    return !link->inward.has_ended || !link->outward.has_ended;
}

static void handle_socket(void *data, uint32_t events)
{
    struct connection *link = data;
    (void)events;
    if (advance(link))
        update_watches(link);
    else
        link->ended(link->data, link);
}

struct connection *connection_open(const struct connection_request *request)
{
    struct connection *link = calloc(1, sizeof *link);
    if (!link)
        out_of_memory();
    link->loop = request->loop;
    link->ended = request->ended;
    link->data = request->data;
    link->client = request->client;
    link->server = request->sockets[FAMILY_IPV4];
    link->fallback = request->sockets[FAMILY_IPV6];
    link->port = request->port;
    link->client_watch = link->server_watch = (struct watch){handle_socket, .data = link};
    tcp_reset_on_close(link->client, true);
    if (start_connecting(link, FAMILY_IPV4) == 0)
        update_watches(link);
    else
        connection_close(&link);
    return link;
}

bool connection_owes_data(const struct connection *connection)
{
    return !connection->outward.has_ended || connection->outward.was_reset;
}

void connection_move(struct connection *connection, struct loop *loop)
{
    loop_watch(connection->loop, &connection->client_watch, -1, 0);
    loop_watch(connection->loop, &connection->server_watch, -1, 0);
    connection->loop = loop;
    update_watches(connection);
}

void connection_close(struct connection **connection)
{
    struct connection *link = *connection;
    if (!link)
        return;
    loop_close_fd(link->loop, &link->client_watch, &link->client);
    loop_close_fd(link->loop, &link->server_watch, &link->server);
    fd_close(&link->fallback);
    free(link);
    *connection = NULL;
}
