/* astbox-proxy is the sandbox's one way out, so it is built on the assumption that it will be taken
 * over. It locks itself in (launcher/layers/egress/jail.c) before it is given anything, and from
 * then on has only what comes over its channel: settings, secrets, listeners, and connections that
 * the supervisor has checked. When the channel closes, it ends. */
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "launcher/layers/egress/jail.h"
#include "programs/proxy/proxy.h"

enum {
    EVENTS_PER_TURN = 256,
    SPARE_DESCRIPTORS = 16,
    DELIVERY_CHECK_MS = 10,
};

int proxy_watch(struct proxy *proxy, int fd, uint32_t events, struct watcher *watcher)
{
    return epoll_ctl(proxy->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {watcher}});
}

/* Closing is not enough while the process that sent the descriptor still has its copy. */
void proxy_unwatch(struct proxy *proxy, int fd)
{
    if (fd >= 0)
        (void)epoll_ctl(proxy->events, EPOLL_CTL_DEL, fd, NULL);
}

struct span proxy_room(struct proxy *proxy)
{
    size_t size = LARGEST_READ;
    while (size > SMALLEST_READ && size * proxy->connection_count > ALL_READS)
        size /= 2;
    return (struct span){proxy->room, size};
}

static rlim_t claim_descriptors(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur;
}

/* Each connection takes two descriptors. */
static size_t connections_that_fit(const struct proxy *proxy, rlim_t descriptors)
{
    rlim_t taken = SPARE_DESCRIPTORS + proxy->policy.doors.count;
    rlim_t fitting = descriptors > taken + 1 ? (descriptors - taken) / 2 : 1;
    return fitting < MAX_CONNECTIONS ? fitting : MAX_CONNECTIONS;
}

static int receive(enum order_kind kind, struct error *err)
{
    struct order order;
    int fd = -1;
    if (channel_receive_all(WIRE_FD, &order, sizeof order, &fd, 1) < 0)
        return fail_errno(err, "the proxy did not get its settings");
    return order.kind == kind ? fd : fail(err, "the proxy got its settings out of order");
}

static int load(struct proxy *proxy, struct error *err)
{
    struct settings settings;
    SCOPED_FD packed = receive(ORDER_SETTINGS, err);
    if (packed < 0)
        return -1;
    if (settings_unpack(&proxy->pool, packed, &settings) < 0)
        return fail_errno(err, "the proxy cannot read its settings");
    proxy->policy = settings.policy;
    proxy->resolver.policy = &proxy->policy;
    proxy->host_trust.pem = settings.host_trust;
    list_each(route, proxy->policy.config.routes) {
        struct credential credential;
        SCOPED_FD secret = receive(ORDER_SECRET, err);
        if (secret < 0 || credential_load(&proxy->pool, route, secret, &credential, err) < 0)
            return -1;
        credential.trust.pem = settings.route_trust.items[proxy->credentials.count];
        list_add(&proxy->pool, proxy->credentials, credential);
    }
    list_each(credential, proxy->credentials) {
        list_each(other, proxy->credentials)
            credential_watch_for(&proxy->pool, credential, other);
    }
    enum snapshot_mode mode = proxy->policy.config.snapshot.mode;
    if (mode == SNAPSHOT_NONE)
        return 0;
    int keeper = receive(ORDER_STORE, err);
    return keeper < 0 ? -1 : shelf_open(&proxy->shelf, keeper, mode, err);
}

/* There is no configuration file in here, and nothing to tidy at the end. A launch waits for the
 * CA, which needs no cipher: with a generator built on a hash, none is set up before the first
 * handshake, and then only in the provider and not in the old table of names too. */
static bool start_openssl(void)
{
    uint64_t options =
        OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_ADD_ALL_CIPHERS;
    return OPENSSL_init_crypto(options, NULL) &&
           RAND_set_DRBG_type(NULL, "HASH-DRBG", NULL, NULL, "SHA256");
}

static int get_ready(struct proxy *proxy, struct error *err)
{
    struct ready_message ready = {""};
    if (!start_openssl())
        return fail(err, "cannot start OpenSSL");
    if (proxy->policy.inspected.count > 0 &&
        authority_create(&proxy->tls_server.authority, &proxy->policy.inspected, ready.authority,
                         sizeof ready.authority, err) < 0)
        return -1;
    return channel_send(WIRE_FD, &ready, sizeof ready) < 0 ? fail_errno(err, "cannot report") : 0;
}

static int time_to_wait(const struct proxy *proxy)
{
    if (!TAILQ_EMPTY(&proxy->runnable))
        return 0;
    if (proxy->awaits_delivery)
        return DELIVERY_CHECK_MS;
    return proxy->connection_count > 0 ? 1000 : -1;
}

static int serve(struct proxy *proxy, struct error *err)
{
    struct watcher monitor = {.notice = monitor_notice};
    struct epoll_event events[EVENTS_PER_TURN];
    proxy->events = epoll_create1(EPOLL_CLOEXEC);
    if (proxy->events < 0 || proxy_watch(proxy, WIRE_FD, EPOLLIN, &monitor) < 0)
        return fail_errno(err, "the proxy cannot watch its channel");
    for (int64_t checked_ms = 0;;) {
        int count = epoll_wait(proxy->events, events, EVENTS_PER_TURN, time_to_wait(proxy));
        if (count < 0 && errno != EINTR)
            return fail_errno(err, "the proxy cannot wait for events");
        int64_t now_ms = clock_ms(CLOCK_MONOTONIC_COARSE);
        time_t now = now_ms / 1000;
        bool ticked = now != proxy->now;
        proxy->now = now;
        /* Connections are freed only when they are run, so no event here can outlive its owner. */
        for (int i = 0; i < count; i++) {
            const struct watcher *watcher = events[i].data.ptr;
            watcher->notice(proxy, watcher->owner, events[i].events);
        }
        if (ticked)
            connections_expire(proxy);
        if (proxy->awaits_delivery && now_ms - checked_ms >= DELIVERY_CHECK_MS) {
            checked_ms = now_ms;
            connections_check_delivery(proxy);
        }
        connections_run(proxy);
        doors_resume(proxy);
        monitor_drain(proxy);
    }
}

int main(void)
{
    struct egress_jail jail;
    if (channel_receive(WIRE_FD, &jail, sizeof jail) < 0) {
        if (errno == EBADF || errno == ENOTSOCK)
            say("astbox-proxy is started by astbox, and is of no use alone");
        else
            say("the proxy cannot reach astbox: %s", strerror(errno));
        return 2;
    }
    struct pool memory = {0};
    struct proxy *proxy = pool_alloc(&memory, sizeof *proxy);
    rlim_t descriptors = claim_descriptors();
    proxy->firewall_log.fd = -1;
    TAILQ_INIT(&proxy->all);
    TAILQ_INIT(&proxy->runnable);
    TAILQ_INIT(&proxy->dials.queues);

    struct error err;
    if (jail_lock(&jail, &err) == 0 && load(proxy, &err) == 0 && get_ready(proxy, &err) == 0) {
        proxy->connection_limit = connections_that_fit(proxy, descriptors);
        (void)serve(proxy, &err);
    }
    say("%s", err.text);
    _exit(EXIT_REFUSED);
}
