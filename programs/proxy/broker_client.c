/* The proxy's side of its channel. Writes block: the supervisor always reads, and a workload that
 * floods it with refusals slows only its own proxy. */
#include <stdio.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "programs/proxy/proxy.h"

static _Noreturn void exit_without_broker(void)
{
    if (errno == EPIPE || errno == ECONNRESET)
        _exit(0);
    say("the proxy cannot reach astbox: %s", strerror(errno));
    _exit(EXIT_REFUSED);
}

void broker_client_send(enum proxy_message_kind kind, uint32_t id, struct destination to,
                        const char *text)
{
    struct proxy_message message = {
        .kind = kind, .id = id, .port = to.port, .at_ns = clock_ns(CLOCK_MONOTONIC)};
    (void)snprintf(message.host, sizeof message.host, "%s", to.host);
    (void)snprintf(message.text, sizeof message.text, "%s", text);
    if (channel_send(HELPER_CHANNEL, &message, sizeof message) < 0)
        exit_without_broker();
}

void broker_client_report(enum proxy_message_kind kind, struct destination to, const char *text)
{
    broker_client_send(kind, 0, to, text);
}

void broker_client_report_limit(enum proxy_limit limit, size_t value)
{
    broker_client_send(PROXY_LIMIT, (uint32_t)value, (struct destination){"", (uint16_t)limit}, "");
}

static void report_done(struct proxy *proxy)
{
    listeners_read_firewall_log(proxy);
    broker_client_report(PROXY_DONE, (struct destination){.host = ""}, "");
}

/* The sandbox's processes are gone, so each relay is about to read EOF from its client. */
static bool is_worth_waiting_for(struct connection *connection)
{
    const struct proxy *proxy = connection->proxy;
    time_t moved =
        connection->since > proxy->draining_since ? connection->since : proxy->draining_since;
    if (proxy->now - moved > DRAIN_STALL_SECONDS ||
        proxy->now - proxy->draining_since >= DRAIN_SECONDS)
        return false;
    return connection->phase == PHASE_RELAY ? !connection->upstream.write_closed
                                            : relay_has_unsent(connection);
}

void broker_client_drain(struct proxy *proxy)
{
    struct connection *connection = NULL;
    if (!proxy->is_draining)
        return;
    TAILQ_FOREACH(connection, &proxy->all, in_all)
    {
        if (is_worth_waiting_for(connection))
            return;
    }
    TAILQ_FOREACH(connection, &proxy->all, in_all)
    {
        if (relay_has_unsent(connection))
            broker_client_report(PROXY_UNSENT, connection->to, "");
    }
    proxy->is_draining = false;
    report_done(proxy);
}

/* The broker has added TO to its list. The proxy's copy only lets it refuse a host early. It came
 * from the settings with no room to grow, so it is allocated again, once, at its limit. */
static void add_allowed(struct proxy *proxy, struct destination to, int *listener)
{
    struct egress_config *config = &proxy->policy.config;
    if (config->allowed.count >= MAX_ALLOWED)
        return;
    if (!proxy->list_has_room)
        config->allowed.items = memcpy(pool_alloc(&proxy->pool, MAX_ALLOWED * sizeof to),
                                       config->allowed.items, config->allowed.count * sizeof to);
    proxy->list_has_room = true;
    to.host = pool_copy(&proxy->pool, to.host);
    config->allowed.items[config->allowed.count++] = to;

    size_t index = proxy->policy.listeners.count + proxy->granted_count;
    if (*listener < 0 || index >= MAX_LISTENERS)
        return;
    struct proxy_listener *added = &proxy->granted[proxy->granted_count++];
    *added = (struct proxy_listener){LISTENER_FIXED, .destination = to};
    listeners_open(proxy, &proxy->sockets[index], added, fd_take(listener));
}

void broker_client_handle(void *data, uint32_t events)
{
    (void)events;
    struct proxy *proxy = data;
    proxy_read_clock(proxy);
    struct broker_message message;
    SCOPED_FD fd = -1;
    if (channel_receive_fds(HELPER_CHANNEL, &message, sizeof message, &fd, 1) < 0)
        exit_without_broker();
    if (message.kind == BROKER_DIALED && message.id < MAX_OPEN_DIALS) {
        struct connection *connection = dials_finish(&proxy->dials, message.id);
        if (connection)
            connection_dialled(connection, fd_take(&fd), &message);
    } else if (message.kind == BROKER_LISTENER && message.id < proxy->policy.listeners.count) {
        listeners_open(proxy, &proxy->sockets[message.id],
                       &proxy->policy.listeners.items[message.id], fd_take(&fd));
    } else if (message.kind == BROKER_ALLOW) {
        add_allowed(proxy, (struct destination){message.text, (uint16_t)message.id}, &fd);
    } else if (message.kind == BROKER_FIREWALL_LOG) {
        listeners_open(proxy, &proxy->firewall_log, NULL, fd_take(&fd));
    } else if (message.kind == BROKER_CLOSE_CANARIES) {
        listeners_close_canaries(proxy);
        report_done(proxy);
    } else if (message.kind == BROKER_FLUSH) {
        proxy->is_draining = true;
        proxy->draining_since = proxy->now;
    } else {
        say("the proxy got a message that it does not know; is it from another version of astbox?");
        _exit(EXIT_REFUSED);
    }
}
