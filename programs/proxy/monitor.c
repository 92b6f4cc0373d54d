/* The proxy's side of its channel. Writes block: the supervisor always reads, and a workload that
 * floods it with refusals slows only its own proxy. */
#include <stdio.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "programs/proxy/vigilance.h"

static _Noreturn void lose_touch(void)
{
    if (errno == EPIPE || errno == ECONNRESET)
        _exit(0);
    say("the proxy cannot reach astbox: %s", strerror(errno));
    _exit(EXIT_REFUSED);
}

void monitor_send(enum report_kind kind, uint32_t id, struct destination to, const char *text)
{
    struct report report = {.kind = kind, .id = id, .port = to.port, .at_ns = event_clock()};
    (void)snprintf(report.host, sizeof report.host, "%s", to.host);
    (void)snprintf(report.text, sizeof report.text, "%s", text);
    if (channel_send(WIRE_FD, &report, sizeof report) < 0)
        lose_touch();
}

void monitor_report(enum report_kind kind, struct destination to, const char *text)
{
    monitor_send(kind, 0, to, text);
}

void monitor_report_limit(enum proxy_limit limit, size_t value)
{
    monitor_send(REPORT_LIMIT, (uint32_t)value, (struct destination){"", (uint16_t)limit}, "");
}

static void report_done(struct proxy *proxy)
{
    doors_read_firewall_log(proxy);
    monitor_report(REPORT_DONE, (struct destination){.host = ""}, "");
}

/* The sandbox's processes are gone, so each relay is about to see its client's end. */
static bool is_worth_waiting_for(struct connection *connection)
{
    const struct proxy *proxy = connection->proxy;
    time_t moved =
        connection->since > proxy->draining_since ? connection->since : proxy->draining_since;
    if (proxy->now - moved > DRAIN_STALL_SECONDS ||
        proxy->now - proxy->draining_since >= DRAIN_SECONDS)
        return false;
    return connection->phase == PHASE_RELAY ? !connection->upstream.deaf
                                            : relay_has_unsent(connection);
}

void monitor_drain(struct proxy *proxy)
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
            monitor_report(REPORT_UNSENT, connection->to, "");
    }
    proxy->is_draining = false;
    report_done(proxy);
}

void monitor_notice(struct proxy *proxy, void *owner, uint32_t events)
{
    (void)owner;
    (void)events;
    struct order order;
    SCOPED_FD fd = -1;
    if (channel_receive_fds(WIRE_FD, &order, sizeof order, &fd, 1) < 0)
        lose_touch();
    if (order.kind == ORDER_DIALED && order.id < MAX_OPEN_DIALS) {
        struct connection *connection = dials_finish(&proxy->dials, order.id);
        if (connection)
            connection_dialled(connection, fd_take(&fd), &order);
    } else if (order.kind == ORDER_DOOR && order.id < proxy->policy.doors.count) {
        doors_open(proxy, &proxy->listeners[order.id], &proxy->policy.doors.items[order.id],
                   fd_take(&fd));
    } else if (order.kind == ORDER_ALLOW) {
        proxy_allow(proxy, (struct destination){order.text, (uint16_t)order.id});
    } else if (order.kind == ORDER_FIREWALL_LOG) {
        doors_open(proxy, &proxy->firewall_log, NULL, fd_take(&fd));
    } else if (order.kind == ORDER_CLOSE_CANARIES) {
        doors_close_canaries(proxy);
        report_done(proxy);
    } else if (order.kind == ORDER_FLUSH) {
        proxy->is_draining = true;
        proxy->draining_since = proxy->now;
    } else {
        say("the proxy got an order that it does not know; is it from another version of astbox?");
        _exit(EXIT_REFUSED);
    }
}
