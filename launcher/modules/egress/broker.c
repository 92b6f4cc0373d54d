#include "launcher/modules/egress/broker.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "launcher/modules/egress/dialer.h"
#include "launcher/modules/egress/events.h"

enum {
    MESSAGES_PER_TURN = 64, /* so that a flood cannot starve the supervisor's other duties */
    SYNCHRONISE_SECONDS = 5,
    SEND_BUFFER_BYTES = 1 << 20,
    NOTHING_WAITING = 1,
};

/* The kernel grants at least twice its default, which holds every listener, or every open dial. */
static int make_nonblocking(int channel)
{
    if (setsockopt(channel, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int)) < 0)
        return -1;
    return fcntl(channel, F_SETFL, O_NONBLOCK);
}

int broker_open(struct broker *broker, const struct egress_config *config,
                const struct upstream_proxies *proxies, int proxy, struct error *err)
{
    *broker = (struct broker){config, *proxies, proxy, .dialer = HELPER_UNSET};
    return make_nonblocking(proxy) < 0 ? fail_errno(err, "cannot set up the proxy's channel") : 0;
}

static void update_watches(struct broker *broker)
{
    if (!broker->loop)
        return;
    bool serves = !broker->is_revoked;
    loop_watch(broker->loop, &broker->proxy_watch, serves ? broker->proxy : -1, EPOLLIN);
    loop_watch(broker->loop, &broker->dialer_watch, serves ? broker->dialer.channel : -1, EPOLLIN);
}

void broker_join(struct broker *broker, struct loop *loop, void (*handle)(void *, uint32_t),
                 void *data)
{
    broker->loop = loop;
    broker->proxy_watch = broker->dialer_watch = (struct watch){handle, .data = data};
    update_watches(broker);
}

int broker_send(struct broker *broker, const struct broker_message *message, int fd,
                struct error *err)
{
    if (channel_send_fds(broker->proxy, message, sizeof *message, &fd, fd >= 0) == 0)
        return 0;
    if (errno == ECONNRESET)
        errno = EPIPE;
    return fail_errno(err, "the proxy takes no more messages");
}

int broker_start_dialer(struct broker *broker, struct error *err)
{
    if (broker->dialer.channel >= 0)
        return 0;
    broker->dialer_files = dialer_files_identity();
    if (dialer_start(&broker->proxies, &broker->dialer, err) < 0)
        return -1;
    if (make_nonblocking(broker->dialer.channel) < 0)
        return fail_errno(err, "cannot start the dialer");
    update_watches(broker);
    return 0;
}

static int end_dialer(struct broker *broker)
{
    if (broker->loop)
        loop_watch(broker->loop, &broker->dialer_watch, -1, 0);
    return helper_kill(&broker->dialer);
}

static int fail_dialer(struct broker *broker, struct error *err)
{
    if (errno != EPIPE && errno != ECONNRESET)
        return fail_errno(err, "cannot talk to the dialer");
    return helper_explain(&broker->dialer, end_dialer(broker), err);
}

/* HOST is an array of HOST_SIZE bytes from another process. */
static bool is_valid_host(const char *host)
{
    return memchr(host, 0, HOST_SIZE) && (host_is_name(host) || host_is_address(host, NULL));
}

static bool is_closed_canary(const struct broker *broker, const char *host)
{
    return broker->canaries_closed && host_matches(CANARY_HOSTS, host);
}

int broker_answer_dial(struct broker *broker, uint32_t id, struct destination to, bool is_allowed,
                       struct error *err)
{
    if (!is_allowed) {
        refusals_add_host(&broker->refusals, to);
        emit_connection(&broker->sink, to, true, NOT_ON_THE_LIST);
        const struct broker_message refusal = {BROKER_DIALED, id, true, NOT_ON_THE_LIST};
        return broker_send(broker, &refusal, -1, err);
    }
    if (++broker->open_dials > MAX_OPEN_DIALS)
        return fail(err, "the proxy asked for more than %d connections at once", MAX_OPEN_DIALS);
    emit_connection(&broker->sink, to, false, NULL);
    if (broker->is_revoked) /* by a tripwire, on that event */
        return 0;
    if (broker->open_dials == 1 && broker->dialer_files != dialer_files_identity())
        end_dialer(broker);
    if (broker_start_dialer(broker, err) < 0)
        return -1;
    struct dial_request request = dialer_request(broker->config, &broker->proxies, id, to);
    if (channel_send(broker->dialer.channel, &request, sizeof request) < 0)
        return fail_dialer(broker, err);
    return 0;
}

static enum dial_decision decide(const struct broker *broker, uint32_t id, struct destination to)
{
    if (is_closed_canary(broker, to.host))
        return DIAL_REFUSED;
    if (policy_allows(broker->config, to))
        return DIAL_ALLOWED;
    return broker->decide_unlisted ? broker->decide_unlisted(broker->decide_data, id, to)
                                   : DIAL_REFUSED;
}

static int serve_dial(struct broker *broker, const struct proxy_message *message, struct error *err)
{
    struct destination to = {message->host, message->port};
    if (to.port == 0)
        return fail(err, "the proxy asked for port 0");
    if (message->id >= MAX_OPEN_DIALS)
        return fail(err, "the proxy asked for more than %d connections at once", MAX_OPEN_DIALS);
    broker->has_hung_up[message->id] = false;
    enum dial_decision decision = decide(broker, message->id, to);
    return decision == DIAL_HELD
               ? 0
               : broker_answer_dial(broker, message->id, to, decision == DIAL_ALLOWED, err);
}

/* This and serve_dialer return NOTHING_WAITING if there is no message. */
static int serve_proxy(struct broker *broker, struct error *err)
{
    struct proxy_message message;
    if (channel_receive(broker->proxy, &message, sizeof message) < 0)
        return errno == EAGAIN ? NOTHING_WAITING
                               : fail_errno(err, "the proxy sent no valid message");
    if (message.kind == PROXY_DONE && broker->awaits_done) {
        broker->awaits_done = false;
        return 0;
    }
    if (message.kind == PROXY_LIMIT && message.port < PROXY_LIMIT_COUNT) {
        broker->refusals.limits[message.port] = message.id;
        return 0;
    }
    if (message.kind == PROXY_HUNG_UP && message.id < MAX_OPEN_DIALS) {
        broker->has_hung_up[message.id] = true;
        return 0;
    }
    if (!is_valid_host(message.host) || !memchr(message.text, 0, sizeof message.text) ||
        !memchr(message.subject, 0, sizeof message.subject))
        return fail(err, "the proxy sent a malformed message");

    struct destination to = {message.host, message.port};
    emit_proxy_message(&broker->sink, broker->config, &message);
    switch (message.kind) {
    case PROXY_LOOKUP:
    case PROXY_REQUEST:
        return 0;
    case PROXY_DIAL:
        return serve_dial(broker, &message, err);
    case PROXY_DENIED_HOST:
        refusals_add_host(&broker->refusals, to);
        return 0;
    case PROXY_DENIED_REQUEST:
        refusals_add(&broker->refusals, to, message.text);
        return 0;
    case PROXY_UNSENT:
        refusals_add_unsent(&broker->refusals, to);
        return 0;
    default:
        return fail(err, "the proxy sent a message of the unknown kind %u", message.kind);
    }
}

static int serve_dialer(struct broker *broker, struct error *err)
{
    struct dial_result result;
    SCOPED_FD connection = -1;
    if (broker->dialer.channel < 0)
        return NOTHING_WAITING;
    if (channel_receive_fds(broker->dialer.channel, &result, sizeof result, &connection, 1) < 0)
        return errno == EAGAIN ? NOTHING_WAITING : fail_dialer(broker, err);
    if (broker->open_dials == 0 || !is_valid_host(result.host) ||
        !memchr(result.problem, 0, sizeof result.problem))
        return fail(err, "the dialer sent a malformed message");
    broker->open_dials--;
    struct destination to = {result.host, result.port};
    if (is_closed_canary(broker, to.host))
        fd_close(&connection);
    if (result.problem[0])
        emit_connection(&broker->sink, to, result.refused, result.problem);
    if (result.refused)
        refusals_add(&broker->refusals, to, result.problem);
    else if (result.problem[0]) /* a relayed client sees only a reset */
        refusals_add_failure(&broker->refusals, result.problem);
    struct broker_message answer = {BROKER_DIALED, result.id, .refused = result.refused};
    memcpy(answer.text, result.problem, strnlen(result.problem, sizeof answer.text - 1));
    return broker_send(broker, &answer, connection, err);
}

bool broker_wait(const struct broker *broker, int timeout_ms)
{
    struct pollfd channels[] = {{broker->proxy, POLLIN, 0}, {broker->dialer.channel, POLLIN, 0}};
    return TEMP_FAILURE_RETRY(fd_wait_any(channels, COUNT(channels), timeout_ms, NULL)) > 0;
}

int broker_serve(struct broker *broker, struct error *err)
{
    static int (*const servers[])(struct broker *, struct error *) = {serve_dialer, serve_proxy};
    array_each(serve, servers) {
        int result = 0;
        for (int i = 0; i < MESSAGES_PER_TURN && result == 0 && !broker->is_revoked; i++)
            result = (*serve)(broker, err);
        if (result < 0 && !broker->is_revoked)
            return -1;
    }
    return 0;
}

int broker_synchronise(struct broker *broker, enum broker_message_kind kind, struct error *err)
{
    int seconds = SYNCHRONISE_SECONDS + (kind == BROKER_FLUSH ? DRAIN_SECONDS : 0);
    broker->awaits_done = true;
    if (broker_send(broker, &(struct broker_message){.kind = kind}, -1, err) < 0)
        return -1;
    for (int64_t deadline = clock_ms(CLOCK_MONOTONIC) + seconds * 1000L;
         broker->awaits_done && !broker->is_revoked;) {
        errno = ETIMEDOUT;
        if (clock_ms(CLOCK_MONOTONIC) > deadline || !broker_wait(broker, seconds * 1000))
            return fail_errno(err, "the proxy did not answer within %d s", seconds);
        if (broker_serve(broker, err) < 0)
            return -1;
    }
    return 0;
}

void broker_revoke(struct broker *broker)
{
    broker->is_revoked = true;
    update_watches(broker);
    helper_signal(&broker->dialer, SIGKILL);
}

void broker_close(struct broker *broker)
{
    broker_revoke(broker);
    helper_wait(&broker->dialer);
    fd_close(&broker->proxy);
    refusals_clear(&broker->refusals);
}
