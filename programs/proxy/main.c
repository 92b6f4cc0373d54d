/* astbox-proxy is the sandbox's one way out, so it is built on the assumption that it will be taken
 * over. It locks itself in (protocol/jail.c) before it is given anything, and from
 * then on has only what comes over its channel: settings, secrets, listeners, and connections that
 * the supervisor has checked. When the channel closes, it ends. */
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "programs/proxy/proxy.h"

enum {
    SPARE_DESCRIPTORS = 16,
    DELIVERY_CHECK_MS = 10,
};

int64_t proxy_read_clock(struct proxy *proxy)
{
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC_COARSE);
    proxy->now = now_ms / 1000;
    return now_ms;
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
    rlim_t taken = SPARE_DESCRIPTORS + proxy->policy.listeners.count;
    rlim_t fitting = descriptors > taken + 1 ? (descriptors - taken) / 2 : 1;
    return fitting < MAX_CONNECTIONS ? fitting : MAX_CONNECTIONS;
}

static int receive(enum broker_message_kind kind, struct error *err)
{
    struct broker_message message;
    int fd = -1;
    if (channel_receive_all(HELPER_CHANNEL, &message, sizeof message, &fd, 1) < 0)
        return fail_errno(err, "the proxy did not get its settings");
    return message.kind == kind ? fd : fail(err, "the proxy got its settings out of order");
}

static int load(struct proxy *proxy, struct error *err)
{
    struct settings settings;
    SCOPED_FD packed = receive(BROKER_SETTINGS, err);
    if (packed < 0)
        return -1;
    if (settings_unpack(&proxy->pool, packed, &settings) < 0)
        return fail_errno(err, "the proxy cannot read its settings");
    proxy->policy = settings.policy;
    proxy->resolver.policy = &proxy->policy;
    proxy->host_trust.pem = settings.host_trust;
    list_each(route, proxy->policy.config.routes) {
        struct credential credential;
        SCOPED_FD secret = receive(BROKER_SECRET, err);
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
    int server = receive(BROKER_STORE, err);
    return server < 0 ? -1 : store_client_open(&proxy->store, server, mode, err);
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
    return channel_send(HELPER_CHANNEL, &ready, sizeof ready) < 0 ? fail_errno(err, "cannot report")
                                                                  : 0;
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
    struct watch channel = {broker_client_handle, .data = proxy};
    loop_watch(&proxy->loop, &channel, HELPER_CHANNEL, EPOLLIN);
    time_t expired_at = 0;
    for (int64_t checked_ms = 0;;) {
        if (loop_step(&proxy->loop, time_to_wait(proxy), err) < 0)
            return fail_within(err, "the proxy");
        int64_t now_ms = proxy_read_clock(proxy);
        if (proxy->now != expired_at)
            connections_expire(proxy);
        expired_at = proxy->now;
        if (proxy->awaits_delivery && now_ms - checked_ms >= DELIVERY_CHECK_MS) {
            checked_ms = now_ms;
            connections_check_delivery(proxy);
        }
        connections_run(proxy);
        listeners_resume(proxy);
        broker_client_drain(proxy);
    }
}

int main(void)
{
    struct jail jail;
    if (channel_receive(HELPER_CHANNEL, &jail, sizeof jail) < 0) {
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
