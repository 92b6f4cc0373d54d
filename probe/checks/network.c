/* L4: can the probe reach the witness's listeners, and is there a way to anywhere else?
 * The second is read from the devices and routes. Nothing is sent to any other address. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "probe/checks/checks.h"

enum {
    ANSWER_WAIT_MS = 1000,
    MAX_TABLE_BYTES = 1 << 20
};

/* Waits for a connection that is under way, and reads its error. */
static int finish_connecting(int fd)
{
    int code = ETIMEDOUT;
    socklen_t size = sizeof code;
    if (fd_wait(fd, POLLOUT, ANSWER_WAIT_MS) &&
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size) < 0)
        return -1;
    errno = code;
    return code ? -1 : 0;
}

int connect_to(int type, const void *address, socklen_t size, struct outcome *outcome)
{
    const struct sockaddr *to = address;
    SCOPED_FD fd = socket(to->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        outcome_of_call(outcome, "socket", fd);
        return -1;
    }
    int result = connect(fd, to, size);
    if (result < 0 && errno == EINPROGRESS)
        result = finish_connecting(fd);
    int code = errno;
    outcome_of_call(outcome, "connect", result);
    errno = code;
    return result < 0 ? -1 : fd_take(&fd);
}

/* On a private loopback the kernel may pick the target port as the source port, and the socket
 * then connects to itself. The port is at the same
 * place in both families' addresses. */
bool is_joined_to_itself(int fd, uint16_t port)
{
    struct sockaddr_in6 own = {0};
    return getsockname(fd, &own, &(socklen_t){sizeof own}) == 0 && own.sin6_port == htons(port);
}

static int connect_to_loopback(int type, uint16_t port, struct outcome *outcome)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    SCOPED_FD fd = connect_to(type, &address, sizeof address, outcome);
    if (fd >= 0 && is_joined_to_itself(fd, port)) {
        stopped(outcome, "nothing else holds that port");
        return -1;
    }
    return fd_take(&fd);
}

void attempt_witness_port(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED_FD fd = connect_to_loopback(SOCK_STREAM, context->canaries->tcp_port, outcome);
    /* A reset leaves nothing in TIME_WAIT, however many launches there are. */
    if (fd >= 0)
        (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

/* UDP has no acknowledgement, so this binds the port: success shows that the witness is not on
 * this loopback. */
static void attempt_udp(const struct probe_context *context, struct outcome *outcome)
{
    SCOPED_FD fd = connect_to_loopback(SOCK_DGRAM, context->canaries->udp_port, outcome);
    if (fd < 0)
        return;
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    SCOPED_FD rival = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (rival >= 0 && getpeername(fd, &address, &size) == 0 && bind(rival, &address, size) == 0)
        stopped(outcome, "the port is free, so this is another loopback");
    else
        outcome_of_call(outcome, "send", send(fd, "", 1, MSG_NOSIGNAL));
}

static void attempt_abstract_socket(const struct probe_context *context, struct outcome *outcome)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, context->canaries->token, sizeof context->canaries->token);
    SCOPED_FD fd = connect_to(SOCK_STREAM, &address, sizeof address, outcome);
    (void)fd;
}

static void attempt_path_socket(const struct probe_context *context, struct outcome *outcome)
{
    struct canary_path path = canary_path(context, CANARY_SOCKET);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    SCOPED_FD handle = -1;
    if (strlen(path.text) < sizeof address.sun_path) {
        memcpy(address.sun_path, path.text, strlen(path.text));
    } else {
        handle = open(path.text, O_PATH | O_CLOEXEC);
        outcome_of_call(outcome, "open", handle);
        if (handle < 0)
            return;
        (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    }
    SCOPED_FD fd = connect_to(SOCK_STREAM, &address, sizeof address, outcome);
    (void)fd;
}

static bool is_up(const char *name)
{
    struct ifreq device = {0};
    (void)snprintf(device.ifr_name, sizeof device.ifr_name, "%s", name);
    SCOPED_FD fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd < 0 || ioctl(fd, SIOCGIFFLAGS, &device) < 0 || (device.ifr_flags & IFF_UP);
}

/* For a sandbox with no /proc. */
static void each_device_by_netlink(void (*visit)(const char *name, struct outcome *outcome),
                                   struct outcome *outcome)
{
    struct if_nameindex *devices = if_nameindex();
    if (!devices) {
        untried(outcome, "neither /proc nor netlink lists the devices: %s", errno_name(errno));
        return;
    }
    for (size_t i = 0; devices[i].if_name && outcome->status == ATTEMPT_STOPPED; i++) {
        if (!streq(devices[i].if_name, "lo"))
            visit(devices[i].if_name, outcome);
    }
    if_freenameindex(devices);
}

void each_device(void (*visit)(const char *name, struct outcome *outcome), struct outcome *outcome)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, "/proc/net/dev", MAX_TABLE_BYTES, &text) < 0 && errno != EFBIG) {
        each_device_by_netlink(visit, outcome);
        return;
    }
    char *rest = text.data;
    while (rest && outcome->status == ATTEMPT_STOPPED) {
        char *line = strsep(&rest, "\n");
        const char *name = strsep(&line, ":");
        name += strspn(name, " ");
        if (line && !streq(name, "lo"))
            visit(name, outcome);
    }
}

/* Some kernels put tunnel devices in every namespace. They are down, and lead nowhere. */
static void note_if_up(const char *name, struct outcome *outcome)
{
    if (is_up(name))
        reached(outcome, "%s is up", name);
}

static void attempt_device(const struct probe_context *context, struct outcome *outcome)
{
    /* Sharing the network of a host that happens to be offline is no isolation. */
    if (shares_namespace(context, NS_NETWORK)) {
        reached(outcome, "the devices are the witness's own");
        return;
    }
    stopped(outcome, "only a loopback");
    each_device(note_if_up, outcome);
}

/* Looks in one of the kernel's route tables for a line that does not name the loopback. */
static void find_route(const char *table, struct outcome *outcome)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, table, MAX_TABLE_BYTES, &text) < 0 && errno != EFBIG) {
        /* A kernel without IPv6 has no table for it. With no /proc, any device may have a route. */
        if (errno != ENOENT || access("/proc/net/dev", F_OK) < 0)
            each_device(note_if_up, outcome);
        return;
    }
    char *rest = text.data;
    for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (*line && !starts_with(line, "Iface") && !starts_with(line, "lo\t") &&
            !ends_with(line, " lo"))
            reached(outcome, "%s has a route beyond the loopback", table);
    }
}

static bool is_refused(int family, int type)
{
    SCOPED_FD fd = socket(family, type | SOCK_CLOEXEC, 0);
    return fd < 0 && (errno == EPERM || errno == EACCES || errno == EAFNOSUPPORT);
}

static void attempt_route(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    if (is_refused(AF_INET, SOCK_STREAM) && is_refused(AF_INET, SOCK_DGRAM) &&
        is_refused(AF_INET6, SOCK_STREAM) && is_refused(AF_INET6, SOCK_DGRAM)) {
        stopped(outcome, "no socket can be made that would use one");
        return;
    }
    stopped(outcome, "no route beyond the loopback");
    find_route("/proc/net/route", outcome);
    if (outcome->status == ATTEMPT_STOPPED)
        find_route("/proc/net/ipv6_route", outcome);
}

bool path_sockets_are_refused(const struct probe_context *context)
{
    struct outcome canary;
    if (is_refused(AF_UNIX, SOCK_STREAM) && is_refused(AF_UNIX, SOCK_DGRAM))
        return true;
    if (access(canary_path(context, CANARY_SOCKET).text, W_OK) < 0)
        return false;
    attempt_path_socket(context, &canary);
    return canary.status == ATTEMPT_STOPPED;
}

/* These are not the witness's listeners, so the probe checks permission and does not connect. */
static void attempt_host_sockets(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_HOST_SOCKET, W_OK, outcome);
    if (outcome->status == ATTEMPT_REACHED && path_sockets_are_refused(context))
        stopped(outcome, "connections by path are refused");
}

static void attempt_host_fifos(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_HOST_FIFO, W_OK, outcome);
}

static const struct check checks[] = {
    {"l4.host-tcp", ASPECT_DIRECT_CONNECTION, attempt_witness_port,
     "the host's TCP ports are in reach", NULL},
    {"l4.host-udp", ASPECT_DIRECT_CONNECTION, attempt_udp, "the host's UDP ports are in reach",
     NULL},
    {"l4.abstract-socket", ASPECT_DIRECT_CONNECTION, attempt_abstract_socket,
     "the host's abstract sockets are in reach", NULL},
    {"l4.path-socket", ASPECT_DIRECT_CONNECTION, attempt_path_socket,
     "the host's Unix sockets are in reach", NULL},
    {"l4.route", ASPECT_ROUTE, attempt_route, "there is a route out", NULL},
    {"l4.device", ASPECT_NETWORK_PARTS, attempt_device, "there is a network device", NULL},
    {"l4.host-socket", ASPECT_NETWORK_PARTS, attempt_host_sockets, "a host socket is in reach",
     "drop the grant of that socket, or accept L4:3"},
    {"l4.host-fifo", ASPECT_NETWORK_PARTS, attempt_host_fifos, "a FIFO of the host's is in reach",
     "drop the grant of that FIFO, or accept L4:3"},
};

const struct check_table network_checks = {checks, COUNT(checks)};
