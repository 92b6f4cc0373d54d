/* What init does for the host in the sandbox's network. A socket belongs to the network namespace
 * that it was made in, whoever holds it. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/text.h"
#include "launcher/confine/steps.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
};

/* A snapshot may hold a host that was reached by its address, which then becomes one of lo's. */
static int add_to_loopback(int fd, const union address *at)
{
    struct ifreq alias = {.ifr_addr = at->any};
    const union address mask = {.v4 = {.sin_family = AF_INET, .sin_addr = {UINT32_MAX}}};
    (void)snprintf(alias.ifr_name, sizeof alias.ifr_name, "lo:%x", at->v4.sin_addr.s_addr);
    if (ioctl(fd, SIOCSIFADDR, &alias) < 0)
        return -1;
    alias.ifr_netmask = mask.any;
    return ioctl(fd, SIOCSIFNETMASK, &alias);
}

/* Conntrack forgets a half-closed connection after a minute of silence, and an open one after five
 * days. The firewall would then no longer divert it. */
static int keep_alive(int fd)
{
    const int on = 1;
    const int seconds = 20;
    if (setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds) < 0)
        return -1;
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

static int disable_nagle(int fd)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static int open_listener(const struct listener *listener)
{
    const union address at = {.v4 = {.sin_family = AF_INET,
                                     .sin_port = htons(listener->port),
                                     .sin_addr = {htonl(listener->address)}}};
    int type = listener->is_udp ? SOCK_DGRAM : SOCK_STREAM;
    SCOPED_FD fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (listener->address >> 24 != IN_LOOPBACKNET && add_to_loopback(fd, &at) < 0) ||
        (listener->keeps_alive && keep_alive(fd) < 0) || bind(fd, &at.any, sizeof at.v4) < 0)
        return -1;
    if (listener->is_udp)
        return fd_take(&fd);
    /* The proxy may not set options, so its connections inherit these. */
    if (disable_nagle(fd) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    /* A loopback has no congestion, and a host's BBR would pace it with a timer for each burst. */
    (void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    return fd_take(&fd);
}

int network_open_listeners(const struct spec *spec, int channel, struct error *err)
{
    list_each(listener, spec->listeners) {
        char address[INET_ADDRSTRLEN] = "";
        (void)inet_ntop(AF_INET, &(uint32_t){htonl(listener->address)}, address, sizeof address);
        SCOPED_FD fd = open_listener(listener);
        if (fd < 0 && !listener->is_optional)
            return fail_errno(err, "L4: cannot listen on %s:%u for the proxy", address,
                              listener->port);
        if (channel_send_fds(channel, "", 1, &fd, fd >= 0) < 0)
            return fail_errno(err, "L4: cannot hand over a listener");
    }
    return 0;
}

static int open_tcp_socket(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        (void)disable_nagle(fd);
    return fd;
}

bool network_supply_sockets(int channel)
{
    if (channel_receive(channel, &(char){0}, 1) < 0)
        return false;
    SCOPED_FD v4 = open_tcp_socket(AF_INET);
    SCOPED_FD v6 = v4 < 0 ? -1 : open_tcp_socket(AF_INET6);
    size_t count = (size_t)(v4 >= 0) + (v6 >= 0);
    /* An answer with no socket fails one connection, where no answer would stall them all. */
    return channel_send_fds(channel, "", 1, (int[]){v4, v6}, count) == 0 ||
           channel_send(channel, "", 1) == 0;
}

/* In /proc/net/snmp, a line of names is followed by a line of their values. */
bool network_was_tried(const struct spec *spec)
{
    enum {
        MAX_COUNTERS_BYTES = 16384
    };
    if (!(spec->namespaces & CLONE_NEWNET))
        return false;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    (void)file_read(AT_FDCWD, "/proc/net/snmp", MAX_COUNTERS_BYTES, &text);
    strings lines = text_split(&pool, buf_text(&text), "\n");
    for (size_t line = 0; line + 1 < lines.count; line += 2) {
        strings names = text_split(&pool, lines.items[line], " ");
        strings values = text_split(&pool, lines.items[line + 1], " ");
        for (size_t i = 0; i < names.count && i < values.count; i++) {
            if (streq(names.items[i], "OutNoRoutes") && !streq(values.items[i], "0"))
                return true;
        }
    }
    return false;
}
