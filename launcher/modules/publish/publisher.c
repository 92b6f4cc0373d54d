#include "launcher/modules/publish/publisher.h"

#include <sys/socket.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/publish/connection.h"

enum {
    MAX_CONNECTIONS = 256,
    MAX_PICKS = 16,
    DRAIN_MS = 2000,
};

struct host_listener {
    struct publisher *publisher;
    const struct published_port *port;
    int fd;
    struct watch watch;
};

struct publisher {
    struct loop *loop;
    struct event_sink sink;
    LIST(struct host_listener) listeners;
    int channel;
    struct watch channel_watch;
    bool has_sockets; /* from init, for the next client */
    int sockets[FAMILY_COUNT];
    bool lacks_descriptors; /* until a connection ends */
    size_t count;
    struct connection *connections[MAX_CONNECTIONS]; /* the first `count` */
};

/* While there is no room for another connection, clients wait in the kernel's queue. */
static void update_listeners(struct publisher *publisher)
{
    bool has_room = publisher->has_sockets && !publisher->lacks_descriptors &&
                    publisher->count < MAX_CONNECTIONS;
    list_each(listener, publisher->listeners)
        loop_watch(publisher->loop, &listener->watch, has_room ? listener->fd : -1, EPOLLIN);
}

static void stop_listening(struct publisher *publisher)
{
    loop_close_fd(publisher->loop, &publisher->channel_watch, &publisher->channel);
    list_each(listener, publisher->listeners)
        loop_close_fd(publisher->loop, &listener->watch, &listener->fd);
}

/* If init will send no more, clients are refused and not left waiting. */
static void receive_sockets(void *data, uint32_t events)
{
    struct publisher *publisher = data;
    (void)events;
    publisher->has_sockets = channel_receive_fds(publisher->channel, &(char){0}, 1,
                                                 publisher->sockets, FAMILY_COUNT) == 0;
    if (publisher->has_sockets)
        update_listeners(publisher);
    else
        stop_listening(publisher);
}

static void remove_connection(void *data, struct connection *connection)
{
    struct publisher *publisher = data;
    size_t index = 0;
    while (publisher->connections[index] != connection)
        index++;
    publisher->connections[index] = publisher->connections[--publisher->count];
    connection_close(&connection);
    publisher->lacks_descriptors = false;
    update_listeners(publisher);
}

static void add_connection(struct publisher *publisher, int client, uint16_t port)
{
    struct connection *connection = connection_open(&(struct connection_request){
        .loop = publisher->loop,
        .client = client,
        .sockets = {fd_take(&publisher->sockets[FAMILY_IPV4]),
                    fd_take(&publisher->sockets[FAMILY_IPV6])},
        .port = port,
        .ended = remove_connection,
        .data = publisher,
    });
    if (connection)
        publisher->connections[publisher->count++] = connection;
    publisher->has_sockets = false;
    (void)channel_send(publisher->channel, "", 1);
}

static void accept_client(void *data, uint32_t events)
{
    const struct host_listener *listener = data;
    struct publisher *publisher = listener->publisher;
    (void)events;
    publisher->lacks_descriptors = publisher->count > 0 && fd_supply_is_low();
    int client = publisher->lacks_descriptors
                     ? -1
                     : accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client >= 0)
        add_connection(publisher, client, listener->port->inside);
    update_listeners(publisher);
    if (client < 0)
        return;
    /* Last, since a module that gets the event may have the publisher closed. */
    SCOPED(pool_free) struct pool pool = {0};
    const char *address = pool_format(&pool, "127.0.0.1:%u", listener->port->outside);
    event_send(&publisher->sink,
               &(struct event){EVENT_CONNECTION, .at_ns = event_clock(), .subject = address,
                               .reason = "a visitor to a published port"});
}

/* On both addresses, if the host has both. Returns -1 with errno. */
static int try_port(struct pool *pool, struct publisher *publisher, struct published_port *port)
{
    uint16_t number = port->outside;
    SCOPED_FD first = loopback_listen(FAMILY_IPV4, &number);
    int second = first < 0 ? -1 : loopback_listen(FAMILY_IPV6, &number);
    if (first < 0 || (second < 0 && errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL))
        return -1;
    port->outside = number;
    list_add(pool, publisher->listeners,
             (struct host_listener){publisher, port, .fd = fd_take(&first)});
    if (second >= 0)
        list_add(pool, publisher->listeners, (struct host_listener){publisher, port, .fd = second});
    return 0;
}

static int listen_on(struct pool *pool, struct publisher *publisher, struct published_port *port,
                     struct error *err)
{
    /* A port that is free for IPv4 may be taken for IPv6. */
    for (int tries = port->outside ? 1 : MAX_PICKS; try_port(pool, publisher, port) < 0;) {
        if (--tries > 0 && errno == EADDRINUSE)
            continue;
        if (!port->outside)
            return fail_errno(err, "%s: cannot find a free port on the host", port->origin);
        error_set(err, ERROR_FAILED, errno, "%s: cannot listen on the host's port %u", port->origin,
                  port->outside);
        return fail_advise(err,
                           "choose another with --publish HOST_PORT:%u, or any free one with "
                           "--publish 0:%u",
                           port->inside, port->inside);
    }
    return 0;
}

int publisher_open(const struct publisher_request *request, struct publisher **opened,
                   struct error *err)
{
    struct publisher *publisher = *opened = pool_alloc(request->pool, sizeof *publisher);
    *publisher = (struct publisher){
        .loop = request->loop,
        .sink = request->sink,
        .channel = request->channel,
        .channel_watch = {receive_sockets, .data = publisher},
        .sockets = {-1, -1},
    };
    /* Those with a number come first, so that none is picked for another. */
    list_each(port, *request->ports) {
        if (port->outside && listen_on(request->pool, publisher, port, err) < 0)
            return -1;
    }
    list_each(port, *request->ports) {
        if (!port->outside && listen_on(request->pool, publisher, port, err) < 0)
            return -1;
    }
    list_each(listener, publisher->listeners) /* now that the list has stopped moving */
        listener->watch = (struct watch){accept_client, .data = listener};
    if (channel_send(publisher->channel, "", 1) < 0)
        return fail_errno(err, "cannot serve the published ports");
    loop_watch(publisher->loop, &publisher->channel_watch, publisher->channel, EPOLLIN);
    return 0;
}

static bool owes_data(const struct publisher *publisher)
{
    for (size_t i = 0; i < publisher->count; i++) {
        if (connection_owes_data(publisher->connections[i]))
            return true;
    }
    return false;
}

static void close_connections(struct publisher *publisher)
{
    while (publisher->count > 0)
        connection_close(&publisher->connections[--publisher->count]);
}

void publisher_drain(struct publisher *publisher)
{
    SCOPED(loop_free) struct loop loop = {0};
    struct error err;
    stop_listening(publisher);
    for (size_t i = 0; i < publisher->count; i++)
        connection_move(publisher->connections[i], &loop);
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + DRAIN_MS;
    for (int64_t left_ms = DRAIN_MS; left_ms > 0 && owes_data(publisher);
         left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC)) {
        if (loop_step(&loop, (int)left_ms, &err) < 0)
            break;
    }
    close_connections(publisher);
}

void publisher_close(struct publisher **closing)
{
    struct publisher *publisher = *closing;
    if (!publisher)
        return;
    close_connections(publisher);
    stop_listening(publisher);
    array_each(fd, publisher->sockets)
        fd_close(fd);
    *closing = NULL;
}
