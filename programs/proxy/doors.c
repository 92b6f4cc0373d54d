/* The sockets that the proxy was given in the sandbox's network namespace. */
#include <netinet/ip.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

#include "common/fd.h"
#include "common/tcp.h"
#include "programs/proxy/narration.h"

enum {
    ORIGINAL_DESTINATION = 80, /* SO_ORIGINAL_DST, whose header clashes with libc's */
    ACCEPTS_PER_TURN = 32,
    QUEUE_SECONDS = 10,        /* how long clients wait while no connection ends */
    LOG_READS_PER_TURN = 1024, /* more than the socket holds */
};

/* The firewall has let this connection through, and remembers where it was going. */
static bool aim_transparently(struct connection *connection)
{
    struct sockaddr_in original;
    char host[HOST_SIZE];
    if (getsockopt(connection->client.fd, SOL_IP, ORIGINAL_DESTINATION, &original,
                   &(socklen_t){sizeof original}) < 0)
        return false;
    resolver_name(&connection->proxy->resolver, ntohl(original.sin_addr.s_addr), host);
    connection_aim(connection, (struct destination){host, ntohs(original.sin_port)});
    return true;
}

static void admit(struct proxy *proxy, const struct door *door, int fd)
{
    struct connection *connection = connection_new(proxy, door, fd);
    if (!connection)
        return;
    if (door->leads.host)
        connection_aim(connection, door->leads);
    if (door->kind == DOOR_ROUTE) /* two routes may lead to one upstream */
        connection->credential = &proxy->credentials.items[door->route];

    connection->names_destinations = door->kind == DOOR_EXPLICIT;
    if (door->kind == DOOR_ROUTE || door->kind == DOOR_EXPLICIT)
        request_begin(connection);
    else if (door->kind == DOOR_FIXED || aim_transparently(connection))
        connection_begin(connection);
    else
        connection_enter(connection, PHASE_CLOSED);
}

static bool has_room(const struct proxy *proxy)
{
    return proxy->connection_count < proxy->connection_limit;
}

static void notice_clients(struct proxy *proxy, void *owner, uint32_t events)
{
    (void)events;
    struct listener *listener = owner;
    if (!has_room(proxy)) {
        proxy_unwatch(proxy, listener->fd);
        listener->is_paused = proxy->has_paused_listeners = true;
        listener->paused_at = proxy->now;
        monitor_report_limit(LIMIT_OF_CONNECTIONS_WAITED, proxy->connection_limit);
    }
    for (int i = 0; i < ACCEPTS_PER_TURN && has_room(proxy); i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        admit(proxy, listener->door, fd);
    }
}

static void watch_listener(struct proxy *proxy, struct listener *listener)
{
    listener->is_paused = false;
    if (proxy_watch(proxy, listener->fd, EPOLLIN, &listener->watcher) < 0) {
        say("the proxy cannot watch a listener: %s", strerror(errno));
        _exit(EXIT_REFUSED);
    }
}

static void reset_waiting_clients(const struct proxy *proxy, const struct listener *listener)
{
    monitor_report_limit(LIMIT_OF_CONNECTIONS_RESET, proxy->connection_limit);
    for (int i = 0; i < SOMAXCONN; i++) {
        SCOPED_FD fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            return;
        tcp_reset_on_close(fd, true);
    }
}

void doors_resume(struct proxy *proxy)
{
    if (!proxy->has_paused_listeners)
        return;
    proxy->has_paused_listeners = false;
    array_each(listener, proxy->listeners) {
        if (!listener->is_paused || listener->fd < 0)
            continue;
        bool is_overdue = !has_room(proxy) && proxy->now - listener->paused_at > QUEUE_SECONDS;
        if (is_overdue)
            reset_waiting_clients(proxy, listener);
        if (is_overdue || has_room(proxy))
            watch_listener(proxy, listener);
        proxy->has_paused_listeners |= listener->is_paused;
    }
}

static void notice_query(struct proxy *proxy, void *owner, uint32_t events)
{
    (void)events;
    const struct listener *listener = owner;
    uint8_t message[DNS_MESSAGE_BYTES];
    char denied[HOST_SIZE];
    union socket_address client;
    socklen_t size = sizeof client;
    ssize_t got = recvfrom(listener->fd, message, sizeof message, 0, &client.any, &size);
    size_t length = resolver_answer(&proxy->resolver, message, got < 0 ? 0 : (size_t)got, denied);
    if (denied[0] && proxy->policy.config.snapshot.mode == SNAPSHOT_REPLAYED)
        shelf_note(&proxy->shelf, NEWS_MISSED, "the host %s", denied);
    else if (denied[0])
        monitor_report(REPORT_DENIED_HOST, (struct destination){.host = denied}, "");
    if (proxy->resolver.limit_reached)
        monitor_report_limit(LIMIT_OF_NAMES, proxy->resolver.limit_reached);
    proxy->resolver.limit_reached = 0;
    narrate_lookup(proxy, message, length);
    if (length > 0)
        (void)sendto(listener->fd, message, length, 0, &client.any, size);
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
        monitor_report(REPORT_DENIED_HOST, to, "");
    else
        monitor_report(REPORT_DENIED_REQUEST, to, "only TCP can leave a sandbox");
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

void doors_read_firewall_log(struct proxy *proxy)
{
    for (int i = 0; i < LOG_READS_PER_TURN && proxy->firewall_log.fd >= 0; i++) {
        ssize_t got = read(proxy->firewall_log.fd, proxy->room, sizeof proxy->room);
        if (got < 0 && errno != ENOBUFS) /* which says that a flood lost some */
            return;
        if (got > 0)
            report_log_entry(proxy, proxy->room, (size_t)got);
    }
}

static void notice_log(struct proxy *proxy, void *owner, uint32_t events)
{
    (void)owner;
    (void)events;
    doors_read_firewall_log(proxy);
}

void doors_open(struct proxy *proxy, struct listener *listener, const struct door *door, int fd)
{
    *listener = (struct listener){{notice_clients, listener}, door, .fd = fd};
    if (!door || door->kind == DOOR_RESOLVER)
        listener->watcher.notice = door ? notice_query : notice_log;
    watch_listener(proxy, listener);
}

void doors_close_canaries(struct proxy *proxy)
{
    array_each(listener, proxy->listeners) {
        const char *host = listener->door ? listener->door->leads.host : NULL;
        if (host && host_matches(CANARY_HOSTS, host)) {
            proxy_unwatch(proxy, listener->fd);
            fd_close(&listener->fd);
        }
    }
    struct connection *connection = NULL;
    TAILQ_FOREACH(connection, &proxy->all, in_all)
    {
        if (host_matches(CANARY_HOSTS, connection->host))
            connection_enter(connection, PHASE_CLOSED);
    }
}
