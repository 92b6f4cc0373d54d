/* Copies bytes between visitors and the server inside, and looks at none of them. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/tcp.h"
#include "launcher/features/reach/ports.h"

enum {
    LISTENERS = REACH_MAX_PORTS * FAMILY_COUNT,
    /* An event's number is a listener's, the channel's, or a connection's. */
    TAG_CHANNEL = LISTENERS,
    TAG_FIRST_CONNECTION,
    EVENTS_AT_ONCE = 32,
    DRAIN_MS = 2000,
};

struct flow {
    size_t start;
    size_t end;
    bool has_ended;
    bool is_cut; /* its source was reset, so its end is to be a reset too */
    char bytes[65536];
};

struct connection {
    int visitor;
    int server;
    int fallback; /* for the other family, until a connection is made */
    uint16_t port;
    bool is_made;
    struct flow inward;
    struct flow outward;
};

struct publisher {
    const struct reach_plan *plan;
    struct event_sink sink;
    int events;
    int channel;
    int listeners[LISTENERS];
    bool has_sockets; /* from init, for the next visitor */
    int sockets[FAMILY_COUNT];
    bool is_short; /* of descriptors, until a connection ends */
    size_t count;
    struct connection *connections[PUBLISH_MAX_CONNECTIONS];
};

int publisher_open(struct pool *pool, const struct reach_plan *plan, struct publisher **opened,
                   int *channel, struct error *err)
{
    int ends[2];
    if (plan->ports.count == 0)
        return 0;
    if (channel_open(ends) < 0)
        return fail_errno(err, "cannot open a channel for the published ports");
    *channel = ends[1];
    *opened = pool_alloc(pool, sizeof **opened);
    **opened = (struct publisher){plan, .events = -1, .channel = ends[0], .sockets = {-1, -1}};
    array_each(listener, (*opened)->listeners)
        *listener = -1;
    return 0;
}

/* With no events it leaves the set, or a hang-up would be reported for ever. */
static int watch(const struct publisher *publisher, int fd, uint32_t events, size_t tag)
{
    struct epoll_event event = {events, {.u64 = tag}};
    if (epoll_ctl(publisher->events, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, fd, &event) == 0)
        return 0;
    return events ? epoll_ctl(publisher->events, EPOLL_CTL_ADD, fd, &event) : 0;
}

static bool has_room(const struct publisher *publisher)
{
    return publisher->has_sockets && !publisher->is_short &&
           publisher->count < PUBLISH_MAX_CONNECTIONS;
}

/* Without room, visitors wait in the kernel's queue. */
static void watch_listeners(const struct publisher *publisher)
{
    for (size_t i = 0; i < LISTENERS; i++) {
        if (publisher->listeners[i] >= 0)
            (void)watch(publisher, publisher->listeners[i], has_room(publisher) ? EPOLLIN : 0, i);
    }
}

int publisher_listen(struct publisher *publisher, struct event_sink sink, struct error *err)
{
    if (!publisher)
        return 0;
    publisher->sink = sink;
    for (size_t i = 0; i < publisher->plan->ports.count * FAMILY_COUNT; i++) {
        const struct published_port *port = &publisher->plan->ports.items[i / FAMILY_COUNT];
        publisher->listeners[i] = ports_listen(i % FAMILY_COUNT, port->outside);
        if (publisher->listeners[i] >= 0 ||
            (i % FAMILY_COUNT == FAMILY_IPV6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)))
            continue;
        error_set(err, ERROR_FAILED, errno, "%s: cannot listen on the host's port %u", port->origin,
                  port->outside);
        return fail_advise(err, "choose another with --publish HOST_PORT:%u", port->inside);
    }
    publisher->events = epoll_create1(EPOLL_CLOEXEC);
    if (publisher->events < 0 || watch(publisher, publisher->channel, EPOLLIN, TAG_CHANNEL) < 0 ||
        channel_send(publisher->channel, "", 1) < 0)
        return fail_errno(err, "cannot serve the published ports");
    return 0;
}

int publisher_fd(const struct publisher *publisher)
{
    return publisher ? publisher->events : -1;
}

static void drop(struct publisher *publisher, size_t slot)
{
    struct connection *connection = publisher->connections[slot];
    int *fds[] = {&connection->visitor, &connection->server, &connection->fallback};
    array_each(fd, fds) {
        (void)watch(publisher, **fd, 0, 0);
        fd_close(*fd);
    }
    free(connection);
    publisher->connections[slot] = NULL;
    publisher->count--;
    publisher->is_short = false;
}

static int await_server(const struct publisher *publisher, size_t slot, enum family family)
{
    const struct connection *connection = publisher->connections[slot];
    if (ports_connect(connection->server, family, connection->port) < 0)
        return -1;
    tcp_reset_on_close(connection->server, true);
    return watch(publisher, connection->server, EPOLLOUT, TAG_FIRST_CONNECTION + slot);
}

static void admit(struct publisher *publisher, size_t listener)
{
    publisher->is_short = publisher->count > 0 && fd_supply_is_low();
    if (publisher->is_short)
        return;
    int visitor = accept4(publisher->listeners[listener], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (visitor < 0)
        return;
    tcp_reset_on_close(visitor, true);
    size_t slot = 0;
    while (publisher->connections[slot])
        slot++;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        out_of_memory();
    connection->visitor = visitor;
    connection->server = fd_take(&publisher->sockets[FAMILY_IPV4]);
    connection->fallback = fd_take(&publisher->sockets[FAMILY_IPV6]);
    const struct published_port *port = &publisher->plan->ports.items[listener / FAMILY_COUNT];
    connection->port = port->inside;
    publisher->connections[slot] = connection;
    publisher->count++;
    publisher->has_sockets = false;
    (void)channel_send(publisher->channel, "", 1);
    if (await_server(publisher, slot, FAMILY_IPV4) < 0)
        drop(publisher, slot);

    SCOPED(pool_free) struct pool pool = {0};
    event_send(&publisher->sink,
               &(struct event){EVENT_CONNECTION, .at_ns = event_clock(),
                               .subject = pool_format(&pool, "127.0.0.1:%u", port->outside),
                               .reason = "a visitor to a published port"});
}

/* Until it is told of an orderly end, closing TO resets it. */
static void end_flow(struct flow *flow, int to)
{
    flow->has_ended = true;
    if (flow->is_cut) {
        /* It now counts as writable only once all has been sent, which a reset would drop. */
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
        flow->is_cut |= length < 0;
        if (length <= 0)
            end_flow(flow, to);
    }
    if (flow->start == flow->end)
        return;
    ssize_t sent = send(to, flow->bytes + flow->start, flow->end - flow->start, MSG_NOSIGNAL);
    /* What the other side has already answered is still to be delivered. The kernel tells of a
     * reset only once, and says EPIPE if an orderly end came before it. */
    flow->has_ended = sent < 0 && errno != EAGAIN;
    back->is_cut |= flow->has_ended && errno != EPIPE;
    flow->start = flow->has_ended ? flow->end : flow->start + (sent > 0 ? (size_t)sent : 0);
}

static bool awaits_reset(const struct flow *flow)
{
    return flow->is_cut && flow->has_ended;
}

static bool is_ready_for_reset(const struct flow *flow, int to)
{
    return awaits_reset(flow) && poll(&(struct pollfd){to, POLLOUT, 0}, 1, 0) == 1;
}

static uint32_t interest(const struct flow *from_it, const struct flow *to_it)
{
    bool reads = from_it->start == from_it->end && !from_it->has_ended;
    return (reads ? EPOLLIN : 0) |
           (to_it->start < to_it->end || awaits_reset(to_it) ? EPOLLOUT : 0);
}

/* Returns -1 when the connection is over. */
static int attend(const struct publisher *publisher, size_t slot)
{
    struct connection *link = publisher->connections[slot];
    int failure = 0;
    if (!link->is_made)
        (void)getsockopt(link->server, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(int)});
    link->outward.is_cut |= failure == ECONNRESET; /* it was made, and is over already */
    if (failure && failure != ECONNRESET && failure != EPIPE) {
        (void)watch(publisher, link->server, 0, 0);
        fd_close(&link->server);
        link->server = fd_take(&link->fallback);
        return await_server(publisher, slot, FAMILY_IPV6);
    }
    link->is_made = true;
    fd_close(&link->fallback);
    pump(&link->inward, &link->outward, link->visitor, link->server);
    pump(&link->outward, &link->inward, link->server, link->visitor);
    bool is_cut = link->inward.is_cut || link->outward.is_cut;
    if (is_ready_for_reset(&link->inward, link->server) ||
        is_ready_for_reset(&link->outward, link->visitor) ||
        (!is_cut && link->inward.has_ended && link->outward.has_ended))
        return -1;
    size_t tag = TAG_FIRST_CONNECTION + slot;
    if (watch(publisher, link->visitor, interest(&link->inward, &link->outward), tag) < 0)
        return -1;
    return watch(publisher, link->server, interest(&link->outward, &link->inward), tag);
}

static void stop_listening(struct publisher *publisher)
{
    array_each(fd, publisher->listeners) {
        (void)watch(publisher, *fd, 0, 0);
        fd_close(fd);
    }
}

/* If no more will come, visitors are refused and not left waiting. */
static void take_sockets(struct publisher *publisher)
{
    publisher->has_sockets = channel_receive_fds(publisher->channel, &(char){0}, 1,
                                                 publisher->sockets, FAMILY_COUNT) == 0;
    if (publisher->has_sockets)
        return;
    (void)watch(publisher, publisher->channel, 0, 0);
    stop_listening(publisher);
}

/* One event at a time, so that none is for a connection that has been dropped since. */
void publisher_serve(struct publisher *publisher)
{
    struct epoll_event event;
    for (int round = 0;
         publisher && round < EVENTS_AT_ONCE && epoll_wait(publisher->events, &event, 1, 0) == 1;
         round++) {
        bool had_room = has_room(publisher);
        size_t tag = event.data.u64;
        if (tag < LISTENERS)
            admit(publisher, tag);
        else if (tag == TAG_CHANNEL)
            take_sockets(publisher);
        else if (attend(publisher, tag - TAG_FIRST_CONNECTION) < 0)
            drop(publisher, tag - TAG_FIRST_CONNECTION);
        if (has_room(publisher) != had_room)
            watch_listeners(publisher);
    }
}

static bool owes_an_answer(const struct publisher *publisher)
{
    array_each(link, publisher->connections) {
        if (*link && (!(*link)->outward.has_ended || (*link)->outward.is_cut))
            return true;
    }
    return false;
}

void publisher_drain(struct publisher *publisher)
{
    int64_t deadline = event_clock() + DRAIN_MS * INT64_C(1000000);
    if (!publisher)
        return;
    stop_listening(publisher);
    while (owes_an_answer(publisher) && event_clock() < deadline &&
           poll(&(struct pollfd){publisher->events, POLLIN, 0}, 1, DRAIN_MS) > 0)
        publisher_serve(publisher);
}

void publisher_close(struct publisher **closing)
{
    struct publisher *publisher = *closing;
    if (!publisher)
        return;
    for (size_t slot = 0; slot < PUBLISH_MAX_CONNECTIONS; slot++) {
        if (publisher->connections[slot])
            drop(publisher, slot);
    }
    array_each(fd, publisher->listeners)
        fd_close(fd);
    array_each(fd, publisher->sockets)
        fd_close(fd);
    fd_close(&publisher->channel);
    fd_close(&publisher->events);
    *closing = NULL;
}
