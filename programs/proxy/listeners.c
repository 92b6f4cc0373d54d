/* The sockets that the proxy was given in the sandbox's network namespace. */
#include <netinet/ip.h>
#include <unistd.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

#include "common/fd.h"
#include "common/tcp.h"
#include "programs/proxy/events.h"

enum {
    ORIGINAL_DESTINATION = 80, /* SO_ORIGINAL_DST, whose header clashes with libc's */
    ACCEPTS_PER_TURN = 32,
    QUEUE_SECONDS = 10,        /* how long clients wait while no connection ends */
    LOG_READS_PER_TURN = 1024, /* more than the socket holds */
};

/* The firewall has let this connection through, and remembers where it was going. */
static bool use_original_destination(struct connection *connection)
{
    struct sockaddr_in original;
    char host[HOST_SIZE];
    if (getsockopt(connection->client.fd, SOL_IP, ORIGINAL_DESTINATION, &original,
                   &(socklen_t){sizeof original}) < 0)
        return false;
    resolver_name(&connection->proxy->resolver, ntohl(original.sin_addr.s_addr), host);
    connection_set_destination(connection, (struct destination){host, ntohs(original.sin_port)});
    return true;
}

static void admit(struct proxy *proxy, const struct proxy_listener *listener, int fd)
{
    struct connection *connection = connection_new(proxy, listener, fd);
    if (!connection)
        return;
    if (listener->destination.host)
        connection_set_destination(connection, listener->destination);
    if (listener->kind == LISTENER_ROUTE) /* two routes may lead to one upstream */
        connection->credential = &proxy->credentials.items[listener->route];

    connection->names_destinations = listener->kind == LISTENER_EXPLICIT;
    if (listener->kind == LISTENER_ROUTE || listener->kind == LISTENER_EXPLICIT)
        request_begin(connection);
    else if (listener->kind == LISTENER_FIXED || use_original_destination(connection))
        connection_begin(connection);
    else
        connection_enter(connection, PHASE_CLOSED);
}

static bool has_room(const struct proxy *proxy)
{
    return proxy->connection_count < proxy->connection_limit;
}

static void accept_clients(void *data, uint32_t events)
{
    (void)events;
    struct listen_socket *sock = data;
    struct proxy *proxy = sock->proxy;
    proxy_read_clock(proxy);
    if (!has_room(proxy)) {
        loop_watch(&proxy->loop, &sock->watch, -1, 0);
        sock->is_paused = proxy->has_paused_listeners = true;
        sock->paused_at = proxy->now;
        broker_client_report_limit(LIMIT_OF_CONNECTIONS_WAITED, proxy->connection_limit);
    }
    for (int i = 0; i < ACCEPTS_PER_TURN && has_room(proxy); i++) {
        int fd = accept4(sock->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        admit(proxy, sock->listener, fd);
    }
}

static void watch_listener(struct proxy *proxy, struct listen_socket *sock)
{
    sock->is_paused = false;
    loop_watch(&proxy->loop, &sock->watch, sock->fd, EPOLLIN);
}

static void reset_waiting_clients(const struct proxy *proxy, const struct listen_socket *sock)
{
    broker_client_report_limit(LIMIT_OF_CONNECTIONS_RESET, proxy->connection_limit);
    for (int i = 0; i < SOMAXCONN; i++) {
        SCOPED_FD fd = accept4(sock->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            return;
        tcp_reset_on_close(fd, true);
    }
}

void listeners_resume(struct proxy *proxy)
{
    if (!proxy->has_paused_listeners)
        return;
    proxy->has_paused_listeners = false;
    array_each(sock, proxy->sockets) {
        if (!sock->is_paused || sock->fd < 0)
            continue;
        bool is_overdue = !has_room(proxy) && proxy->now - sock->paused_at > QUEUE_SECONDS;
        if (is_overdue)
            reset_waiting_clients(proxy, sock);
        if (is_overdue || has_room(proxy))
            watch_listener(proxy, sock);
        proxy->has_paused_listeners |= sock->is_paused;
    }
}

static void answer_query(void *data, uint32_t events)
{
    (void)events;
    const struct listen_socket *sock = data;
    struct proxy *proxy = sock->proxy;
    uint8_t message[DNS_MESSAGE_BYTES];
    char denied[HOST_SIZE];
    union socket_address client;
    socklen_t size = sizeof client;
    ssize_t got = recvfrom(sock->fd, message, sizeof message, 0, &client.any, &size);
    size_t length = resolver_answer(&proxy->resolver, message, got < 0 ? 0 : (size_t)got, denied);
    if (denied[0] && proxy->policy.config.snapshot.mode == SNAPSHOT_REPLAYED)
        store_client_note(&proxy->store, NOTE_MISSED, "the host %s", denied);
    else if (denied[0])
        broker_client_report(PROXY_DENIED_HOST, (struct destination){.host = denied}, "");
    if (proxy->resolver.limit_reached)
        broker_client_report_limit(LIMIT_OF_NAMES, proxy->resolver.limit_reached);
    proxy->resolver.limit_reached = 0;
    events_send_lookup(proxy, message, length);
    if (length > 0)
        (void)sendto(sock->fd, message, length, 0, &client.any, size);
}

static void report_packet(struct proxy *proxy, const char *packet, size_t length)
{
    struct iphdr header;
    uint16_t ports[2] = {0};
    char host[HOST_SIZE];
    if (length < sizeof header)
        return;
    memcpy(&header, packet, sizeof header);
    size_t header_length = (size_t)header.ihl * 4;
    bool has_ports = header.protocol == IPPROTO_TCP || header.protocol == IPPROTO_UDP;
    if (has_ports && header_length + sizeof ports <= length)
        memcpy(ports, packet + header_length, sizeof ports);
    resolver_name(&proxy->resolver, ntohl(header.daddr), host);
    struct destination to = {host, ntohs(ports[1])};
    if (header.protocol == IPPROTO_TCP)
        broker_client_report(PROXY_DENIED_HOST, to, "");
    else
        broker_client_report(PROXY_DENIED_REQUEST, to, "only TCP can leave a sandbox");
}

/* With a queue threshold of 1, each datagram is one netlink message about one packet. */
static void report_log_entry(struct proxy *proxy, const char *entry, size_t length)
{
    struct nlattr attribute;
    for (size_t at = NLMSG_SPACE(sizeof(struct nfgenmsg)); at + sizeof attribute <= length;
         at += NLA_ALIGN(attribute.nla_len)) {
        memcpy(&attribute, entry + at, sizeof attribute);
        if (attribute.nla_len < sizeof attribute || attribute.nla_len > length - at)
            return;
        if (attribute.nla_type == NFULA_PAYLOAD) {
            report_packet(proxy, entry + at + sizeof attribute,
                          attribute.nla_len - sizeof attribute);
            return;
        }
    }
}

void listeners_read_firewall_log(struct proxy *proxy)
{
    for (int i = 0; i < LOG_READS_PER_TURN && proxy->firewall_log.fd >= 0; i++) {
        ssize_t got = read(proxy->firewall_log.fd, proxy->room, sizeof proxy->room);
        if (got < 0 && errno != ENOBUFS) /* which says that a flood lost some */
            return;
        if (got > 0)
            report_log_entry(proxy, proxy->room, (size_t)got);
    }
}

static void handle_log(void *data, uint32_t events)
{
    (void)events;
    listeners_read_firewall_log(((struct listen_socket *)data)->proxy);
}

void listeners_open(struct proxy *proxy, struct listen_socket *sock,
                    const struct proxy_listener *listener, int fd)
{
    *sock = (struct listen_socket){proxy, {accept_clients, .data = sock}, listener, .fd = fd};
    if (!listener || listener->kind == LISTENER_RESOLVER)
        sock->watch.handle = listener ? answer_query : handle_log;
    watch_listener(proxy, sock);
}

void listeners_close_canaries(struct proxy *proxy)
{
    array_each(sock, proxy->sockets) {
        const char *host = sock->listener ? sock->listener->destination.host : NULL;
        if (host && host_matches(CANARY_HOSTS, host)) {
            loop_close_fd(&proxy->loop, &sock->watch, &sock->fd);
        }
    }
    struct connection *connection = NULL;
    TAILQ_FOREACH(connection, &proxy->all, in_all)
    {
        if (host_matches(CANARY_HOSTS, connection->host))
            connection_enter(connection, PHASE_CLOSED);
    }
}
