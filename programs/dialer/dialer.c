#include "programs/dialer/protocol.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/error.h"
#include "common/fd.h"
#include "common/loop.h"

enum {
    CONNECT_MS = 10000,
    NEXT_ADDRESS_MS = 250, /* RFC 8305: how long one address has before the next is tried too */
    MAX_ADDRESSES = 8,
    IDLE_THREADS = 2,
    MAX_PROXY_ANSWER_BYTES = 8192,
};

struct addresses {
    union socket_address items[MAX_ADDRESSES];
    size_t count;
};

/* What the threads share. */
struct dialer {
    const struct upstream_proxy *proxies;
    int channel;
    atomic_int idle;
};

static int look_up(struct destination to, struct addresses *found, struct error *err)
{
    char service[sizeof "65535"];
    (void)snprintf(service, sizeof service, "%u", to.port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *answers = NULL;
    int code = getaddrinfo(to.host, service, &hints, &answers);
    if (code != 0)
        return fail(err, "cannot resolve %s: %s", to.host, gai_strerror(code));
    for (struct addrinfo *each = answers; each && found->count < MAX_ADDRESSES;
         each = each->ai_next) {
        if (each->ai_addrlen <= sizeof *found->items)
            memcpy(&found->items[found->count++], each->ai_addr, each->ai_addrlen);
    }
    freeaddrinfo(answers);
    return 0;
}

static int begin_connect(const union socket_address *address)
{
    const int on = 1;
    SCOPED_FD fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) < 0 ||
        (connect(fd, &address->any, sizeof *address) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

/* Takes a finished connection out of ATTEMPTS, and closes those that failed. */
static int take_winner(struct pollfd *attempts, size_t count, size_t *pending, int *cause)
{
    for (struct pollfd *attempt = attempts; attempt < attempts + count; attempt++) {
        if (attempt->fd < 0 || attempt->revents == 0)
            continue;
        if (getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, cause, &(socklen_t){sizeof *cause}) ==
                0 &&
            *cause == 0)
            return fd_take(&attempt->fd);
        fd_close(&attempt->fd);
        --*pending;
    }
    return -1;
}

static int connect_any(const struct addresses *addresses, struct destination to, struct error *err)
{
    struct pollfd attempts[MAX_ADDRESSES];
    size_t begun = 0;
    size_t pending = 0;
    int winner = -1;
    int cause = EHOSTUNREACH;
    while (winner < 0 && (begun < addresses->count || pending > 0)) {
        if (begun < addresses->count) {
            attempts[begun] = (struct pollfd){begin_connect(&addresses->items[begun]), POLLOUT, 0};
            if (attempts[begun++].fd < 0) {
                cause = errno;
                continue;
            }
            pending++;
        }
        bool last = begun == addresses->count;
        if (fd_wait_any(attempts, begun, last ? CONNECT_MS : NEXT_ADDRESS_MS, NULL) == 0 && last) {
            cause = ETIMEDOUT;
            break;
        }
        winner = take_winner(attempts, begun, &pending, &cause);
    }
    for (size_t i = 0; i < begun; i++)
        fd_close(&attempts[i].fd);
    errno = cause;
    return winner >= 0 ? winner : fail_errno(err, "cannot connect to %s:%u", to.host, to.port);
}

/* Byte by byte, since what follows the answer belongs to the tunnel. Only its status matters. */
static int await_tunnel(int fd, struct error *err)
{
    char answer[MAX_PROXY_ANSWER_BYTES] = "";
    for (size_t length = 0; !ends_with(answer, "\r\n\r\n"); length++) {
        if (length == sizeof answer - 1 || !fd_wait(fd, POLLIN, CONNECT_MS) ||
            read(fd, answer + length, 1) != 1)
            return fail(err, "it gave no whole answer");
    }
    const char *status = answer + strlen("HTTP/1.1 ");
    if (!starts_with(answer, "HTTP/1."))
        return fail(err, "it does not speak HTTP");
    return status[0] == '2' ? 0 : fail(err, "it answered %.3s", status);
}

static int tunnel(const struct upstream_proxy *proxy, struct destination to, struct error *err)
{
    struct addresses addresses = {0};
    if (look_up(proxy->at, &addresses, err) < 0)
        return -1;
    SCOPED_FD fd = connect_any(&addresses, proxy->at, err);
    if (fd < 0)
        return -1;
    SCOPED(buf_free) struct buf request = {0};
    buf_format(&request, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", to.host, to.port, to.host,
               to.port);
    if (proxy->login)
        buf_format(&request, "Proxy-Authorization: Basic %s\r\n", proxy->login);
    buf_add(&request, "\r\n");
    if (fd_write_all(fd, request.data, request.length) < 0)
        return fail_errno(err, "cannot write to it");
    return await_tunnel(fd, err) < 0 ? -1 : fd_take(&fd);
}

/* The addresses that are checked are the ones that are dialled, so rebinding gains nothing. */
static int look_up_public(struct destination to, struct addresses *allowed, bool *refused,
                          struct error *err)
{
    struct addresses found = {0};
    if (look_up(to, &found, err) < 0)
        return -1;
    for (size_t i = 0; i < found.count; i++) {
        if (address_is_public(&found.items[i]))
            allowed->items[allowed->count++] = found.items[i];
    }
    if (allowed->count > 0)
        return 0;
    char text[INET6_ADDRSTRLEN] = "";
    (void)getnameinfo(&found.items[0].any, sizeof found.items[0], text, sizeof text, NULL, 0,
                      NI_NUMERICHOST);
    *refused = true;
    return fail(err,
                "it resolves to a loopback, private or link-local address; --resolve %s=%s "
                "would allow it",
                to.host, text);
}

static int dial(const struct dialer *dialer, const struct dial_request *request, bool *refused,
                struct error *err)
{
    struct destination to = {request->host, request->port};
    if (request->proxy != UPSTREAM_PROXY_NONE) {
        const struct upstream_proxy *proxy = &dialer->proxies[request->proxy];
        int fd = tunnel(proxy, to, err);
        return fd < 0 ? fail_within(err, "the host's proxy %s", proxy->at.host) : fd;
    }
    struct addresses addresses = {{request->address}, request->address.any.sa_family != AF_UNSPEC};
    if (addresses.count == 0 &&
        (request->allows_private ? look_up(to, &addresses, err)
                                 : look_up_public(to, &addresses, refused, err)) < 0)
        return -1;
    return connect_any(&addresses, to, err);
}

static void add_worker(struct dialer *dialer);

/* Since getaddrinfo blocks, each dial has a thread, and another is always waiting for the next. The
 * broker keeps them few. Returns when enough others are waiting. */
static void *work(void *argument)
{
    struct dialer *dialer = argument;
    for (bool is_wanted = true; is_wanted;) {
        struct dial_request request;
        struct error err = {0};
        bool refused = false;
        if (channel_receive(dialer->channel, &request, sizeof request) < 0)
            syscall(SYS_exit_group, EXIT_REFUSED); /* as the sanitizers' _exit would be refused */
        if (--dialer->idle == 0)
            add_worker(dialer);
        SCOPED_FD fd = dial(dialer, &request, &refused, &err);
        is_wanted = dialer->idle < IDLE_THREADS;
        dialer->idle += is_wanted;

        struct dial_result result = {request.id, refused, .port = request.port};
        memcpy(result.host, request.host, sizeof result.host);
        if (fd < 0)
            memcpy(result.problem, err.text, strnlen(err.text, sizeof result.problem - 1));
        (void)channel_send_fds(dialer->channel, &result, sizeof result, &fd, fd >= 0);
    }
    return NULL;
}

/* If there can be no more threads, dials wait for those that there are. */
static void add_worker(struct dialer *dialer)
{
    pthread_t thread;
    dialer->idle++;
    if (pthread_create(&thread, NULL, work, dialer) == 0)
        pthread_detach(thread);
    else
        dialer->idle--;
}

int dialer_main(const struct upstream_proxy *proxies, int channel)
{
    struct dialer dialer = {proxies, channel, .idle = 0};
    /* Each dial may have a socket for each of its host's addresses. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    add_worker(&dialer);
    for (;;) {
        dialer.idle++;
        work(&dialer);
    }
}
