#include "launcher/layers/egress/broker.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "launcher/layers/egress/child.h"
#include "launcher/layers/egress/notices.h"

enum {
    MESSAGES_PER_TURN = 64, /* so that a flood cannot starve the supervisor's other duties */
    SYNCHRONISE_SECONDS = 5,
    SEND_BUFFER_BYTES = 1 << 20,
};

static int watch(struct broker *broker, int channel)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = channel};
    /* The kernel grants at least twice its default, which holds every door, or every open dial. */
    if (setsockopt(channel, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int)) < 0 ||
        fcntl(channel, F_SETFL, O_NONBLOCK) < 0)
        return -1;
    return epoll_ctl(broker->events, EPOLL_CTL_ADD, channel, &event);
}

int broker_open(struct broker *broker, const struct egress_config *config,
                const struct company *company, int proxy, struct error *err)
{
    *broker = (struct broker){
        .config = config,
        .company = *company,
        .events = epoll_create1(EPOLL_CLOEXEC),
        .proxy = proxy,
        .dialer = -1,
    };
    return broker->events < 0 || watch(broker, proxy) < 0
               ? fail_errno(err, "cannot watch the proxy")
               : 0;
}

int broker_order(struct broker *broker, const struct order *order, int fd, struct error *err)
{
    if (channel_send_fds(broker->proxy, order, sizeof *order, &fd, fd >= 0) == 0)
        return 0;
    if (errno == ECONNRESET)
        errno = EPIPE;
    return fail_errno(err, "the proxy takes no more messages");
}

int broker_start_dialer(struct broker *broker, struct error *err)
{
    if (broker->dialer >= 0)
        return 0;
    broker->dialer_pid = dialer_start(broker->config, &broker->company, &broker->dialer);
    return broker->dialer_pid < 0 || watch(broker, broker->dialer) < 0
               ? fail_errno(err, "cannot start the dialer")
               : 0;
}

static int fail_dialer(struct broker *broker, struct error *err)
{
    if (errno != EPIPE && errno != ECONNRESET)
        return fail_errno(err, "cannot talk to the dialer");
    return child_explain("the dialer", child_kill(&broker->dialer_pid), err);
}

static bool is_closed_canary(const struct broker *broker, const char *host)
{
    return broker->canaries_closed && host_matches(CANARY_HOSTS, host);
}

static int serve_dial(struct broker *broker, const struct report *report, struct error *err)
{
    struct destination to = {report->host, report->port};
    if (to.port == 0)
        return fail(err, "the proxy asked for port 0");
    if (!policy_allows(broker->config, to) || is_closed_canary(broker, to.host)) {
        refusals_add_host(&broker->refusals, to);
        notice_connection(&broker->sink, to, true, NOT_ON_THE_LIST);
        const struct order refusal = {ORDER_DIALED, report->id, true, NOT_ON_THE_LIST};
        return broker_order(broker, &refusal, -1, err);
    }
    if (++broker->open_dials > MAX_OPEN_DIALS)
        return fail(err, "the proxy asked for more than %d connections at once", MAX_OPEN_DIALS);
    notice_connection(&broker->sink, to, false, NULL);
    if (broker_start_dialer(broker, err) < 0)
        return -1;
    struct dial_request request = {.id = report->id, .port = to.port};
    memcpy(request.host, to.host, strlen(to.host));
    if (channel_send(broker->dialer, &request, sizeof request) < 0)
        return fail_dialer(broker, err);
    return 0;
}

static int serve_proxy(struct broker *broker, struct error *err)
{
    struct report report;
    if (channel_receive(broker->proxy, &report, sizeof report) < 0)
        return fail_errno(err, "the proxy sent no valid message");
    if (report.kind == REPORT_DONE && broker->awaits_done) {
        broker->awaits_done = false;
        return 0;
    }
    if (report.kind == REPORT_LIMIT && report.port < PROXY_LIMITS) {
        broker->refusals.limits[report.port] = report.id;
        return 0;
    }
    if (!memchr(report.host, 0, sizeof report.host) ||
        !memchr(report.text, 0, sizeof report.text) ||
        !memchr(report.subject, 0, sizeof report.subject) ||
        !(host_is_name(report.host) || host_is_address(report.host, NULL)))
        return fail(err, "the proxy sent a malformed message");

    struct destination to = {report.host, report.port};
    notice_report(&broker->sink, broker->config, &report);
    switch (report.kind) {
    case REPORT_LOOKUP:
    case REPORT_REQUEST:
        return 0;
    case REPORT_DIAL:
        return serve_dial(broker, &report, err);
    case REPORT_DENIED_HOST:
        refusals_add_host(&broker->refusals, to);
        return 0;
    case REPORT_DENIED_REQUEST:
        refusals_add(&broker->refusals, to, report.text);
        return 0;
    case REPORT_UNSENT:
        refusals_add_unsent(&broker->refusals, to);
        return 0;
    default:
        return fail(err, "the proxy sent a message of the unknown kind %u", report.kind);
    }
}

static int serve_dialer(struct broker *broker, struct error *err)
{
    struct dial_result result;
    SCOPED_FD connection = -1;
    if (channel_receive_fds(broker->dialer, &result, sizeof result, &connection, 1) < 0)
        return fail_dialer(broker, err);
    broker->open_dials--;
    struct destination to = {result.request.host, result.request.port};
    if (is_closed_canary(broker, to.host))
        fd_close(&connection);
    if (result.order.text[0])
        notice_connection(&broker->sink, to, result.order.refused, result.order.text);
    if (result.order.refused)
        refusals_add(&broker->refusals, to, result.order.text);
    else if (result.order.text[0]) /* a relayed client sees only a reset */
        refusals_add_failure(&broker->refusals, result.order.text);
    return broker_order(broker, &result.order, connection, err);
}

int broker_serve(struct broker *broker, struct error *err)
{
    struct epoll_event event;
    for (int i = 0; i < MESSAGES_PER_TURN && epoll_wait(broker->events, &event, 1, 0) == 1; i++) {
        if ((event.data.fd == broker->proxy ? serve_proxy : serve_dialer)(broker, err) < 0 ||
            broker->is_revoked)
            return broker->is_revoked ? 0 : -1;
    }
    return 0;
}

int broker_synchronise(struct broker *broker, enum order_kind kind, struct error *err)
{
    int seconds = SYNCHRONISE_SECONDS + (kind == ORDER_FLUSH ? DRAIN_SECONDS : 0);
    broker->awaits_done = true;
    if (broker_order(broker, &(struct order){.kind = kind}, -1, err) < 0)
        return -1;
    for (int64_t deadline = clock_ms(CLOCK_MONOTONIC) + seconds * 1000L;
         broker->awaits_done && !broker->is_revoked;) {
        errno = ETIMEDOUT;
        if (clock_ms(CLOCK_MONOTONIC) > deadline ||
            await_readable(broker->events, seconds * 1000) < 0)
            return fail_errno(err, "the proxy did not answer within %d s", seconds);
        if (broker_serve(broker, err) < 0)
            return -1;
    }
    return 0;
}

void broker_close(struct broker *broker)
{
    child_kill(&broker->dialer_pid);
    fd_close(&broker->dialer);
    fd_close(&broker->proxy);
    fd_close(&broker->events);
    refusals_clear(&broker->refusals);
}
