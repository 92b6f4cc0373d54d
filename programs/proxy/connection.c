/* A connection's life. Events only mark it runnable; it then takes steps until none gets further.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "programs/proxy/proxy.h"

#define STREAM_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)

enum {
    STEPS_PER_TURN = 16, /* then the others get theirs */
    HEAD_SECONDS = 30,   /* for a handshake or a request's head, however it trickles */
    IDLE_SECONDS = 120,
    STALL_SECONDS = 900, /* a model may think for minutes before its first byte */
    LINGER_SECONDS = 5,
    TLS_HANDSHAKE = 0x16,
};

static void wake(struct connection *connection)
{
    if (!connection->is_runnable)
        TAILQ_INSERT_TAIL(&connection->proxy->runnable, connection, in_runnable);
    connection->is_runnable = true;
}

static void handle_client(void *data, uint32_t events)
{
    struct connection *connection = data;
    stream_note_events(&connection->client, events);
    wake(connection);
}

static void handle_upstream(void *data, uint32_t events)
{
    struct connection *connection = data;
    stream_note_events(&connection->upstream, events);
    wake(connection);
}

struct connection *connection_new(struct proxy *proxy, const struct proxy_listener *listener,
                                  int fd)
{
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(fd);
        return NULL;
    }
    *connection = (struct connection){
        .proxy = proxy,
        .listener = listener,
        .to.host = connection->host,
        .client = {.fd = fd, .writable = true},
        .upstream.fd = -1,
        .client_watch = {handle_client, .data = connection},
        .upstream_watch = {handle_upstream, .data = connection},
    };
    if (loop_try_watch(&proxy->loop, &connection->client_watch, fd, STREAM_EVENTS) < 0) {
        close(fd);
        free(connection);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&proxy->all, connection, in_all);
    proxy->connection_count++;
    return connection;
}

void connection_drop_upstream(struct connection *connection)
{
    dials_cancel(connection);
    loop_watch(&connection->proxy->loop, &connection->upstream_watch, -1, 0);
    stream_close(&connection->upstream);
}

void connection_check_idle_upstream(struct connection *connection)
{
    char byte = 0;
    struct stream *upstream = &connection->upstream;
    if (upstream->unread.length > 0 || stream_read(upstream, (struct span){&byte, 1}).length > 0 ||
        upstream->ended)
        connection_drop_upstream(connection);
}

static void destroy(struct connection *connection)
{
    struct proxy *proxy = connection->proxy;
    if (connection->is_runnable)
        TAILQ_REMOVE(&proxy->runnable, connection, in_runnable);
    TAILQ_REMOVE(&proxy->all, connection, in_all);
    proxy->connection_count--;
    connection_drop_upstream(connection);
    loop_watch(&proxy->loop, &connection->client_watch, -1, 0);
    stream_close(&connection->client);
    response_free(connection);
    replay_free(&connection->replay);
    SSL_free(connection->sni_parser.reader);
    http_free(&connection->request);
    buf_free(&connection->held);
    free(connection);
}

void connection_enter(struct connection *connection, enum phase phase)
{
    const struct exchange *exchange = &connection->exchange;
    if (phase >= PHASE_CLOSING && connection->phase == PHASE_EXCHANGE)
        connection->is_aborted = exchange->response_begun && !exchange->response_ended;
    if (connection->is_aborted || phase == PHASE_DIALLING || phase == PHASE_RELAY)
        stream_reset_on_close(&connection->client);
    if (phase == PHASE_RELAY)
        stream_reset_on_close(&connection->upstream);
    connection->phase = phase;
    connection->since = connection->proxy->now;
    if (phase >= PHASE_CLOSING) {
        recording_abandon(connection);
        connection_drop_upstream(connection);
        wake(connection);
    }
}

void connection_set_destination(struct connection *connection, struct destination to)
{
    struct proxy *proxy = connection->proxy;
    struct destination before = connection_asked_for(connection);
    if (to.port == before.port && streq(to.host, before.host))
        return;
    connection_drop_upstream(connection);
    connection->alias_of = policy_aliased_route(&proxy->policy.config, to);
    if (connection->alias_of)
        to = connection->alias_of->upstream;
    (void)snprintf(connection->host, sizeof connection->host, "%s", to.host);
    connection->to.port = to.port;
    const struct route *route =
        connection->alias_of ? connection->alias_of : policy_route(&proxy->policy.config, to);
    connection->credential =
        route ? &proxy->credentials.items[route - proxy->policy.config.routes.items] : NULL;
}

static void confirm_tunnel(struct connection *connection)
{
    if (connection->names_destinations)
        buf_add(&connection->client.out.buf, "HTTP/1.1 200 Connection established\r\n\r\n");
    connection->names_destinations = false;
}

void connection_begin(struct connection *connection)
{
    const struct egress_config *config = &connection->proxy->policy.config;
    if (!policy_inspects(config, connection->to)) {
        connection_enter(connection, PHASE_DIALLING);
        dials_request(connection);
    } else if (policy_allows(config, connection->to) || policy_replays(config, connection->to)) {
        confirm_tunnel(connection);
        connection_enter(connection, PHASE_FIRST_BYTE);
    } else {
        broker_client_report(PROXY_DENIED_HOST, connection->to, "");
        connection_fail(connection, 403, "refused %s:%u: it is not on the allow-list",
                        connection->host, connection->to.port);
    }
}

static bool speaks_http(const struct connection *connection)
{
    enum phase phase = connection->phase;
    if (phase == PHASE_REQUEST || phase == PHASE_PUSH || phase == PHASE_EXCHANGE)
        return !connection->exchange.response_begun &&
               !stream_is_shaking_hands(&connection->client);
    return phase == PHASE_DIALLING && connection->names_destinations;
}

static const char *reason_phrase(int status)
{
    switch (status) {
    case 403:
        return "Forbidden by the astbox sandbox"; /* all that many clients show */
    case 407:
        return "Proxy Authentication Required";
    case 408:
        return "Request Timeout";
    case 414:
        return "URI Too Long";
    case 421:
        return "Misdirected Request";
    case 431:
        return "Request Header Fields Too Large";
    case 501:
        return "Not Implemented";
    case 502:
        return "Bad Gateway";
    case 504:
        return "Gateway Timeout";
    default:
        return "Bad Request";
    }
}

static const char *fields_for(int status)
{
    if (status == 403) /* RFC 9209 */
        return "Proxy-Status: astbox; error=http_request_denied\r\n";
    return status == 407 ? "Proxy-Authenticate: Basic realm=\"astbox\"\r\n" : "";
}

void connection_fail(struct connection *connection, int status, const char *format, ...)
{
    if (speaks_http(connection)) {
        SCOPED(buf_free) struct buf raw = {0};
        SCOPED(buf_free) struct buf text = {0};
        va_list arguments;
        va_start(arguments, format);
        buf_vformat(&raw, format, arguments);
        va_end(arguments);
        buf_add(&text, "astbox: ");
        text_escape(&text, raw.data);
        bool wants_body = connection->request.parser.method != HTTP_HEAD;
        buf_format(&connection->client.out.buf,
                   "HTTP/1.1 %d %s\r\n%sContent-Type: text/plain; charset=utf-8\r\n"
                   "Content-Length: %zu\r\nConnection: close\r\n\r\n%s%s",
                   status, reason_phrase(status), fields_for(status), text.length + 1,
                   wants_body ? text.data : "", wants_body ? "\n" : "");
    } else if (connection->phase == PHASE_DIALLING || connection->phase == PHASE_RELAY) {
        connection->is_aborted = true;
    }
    if (connection->phase < PHASE_CLOSING)
        connection_enter(connection, PHASE_CLOSING);
}

void connection_note_not_http(const struct connection *connection)
{
    uint16_t port = connection->to.port;
    if (!connection->credential && connection->proxy->policy.config.snapshot.mode)
        broker_client_report(PROXY_DENIED_REQUEST, connection->to, "a snapshot holds only HTTP");
    else if (!connection->credential && !connection->names_destinations && port != PORT_HTTP &&
             port != PORT_HTTPS)
        broker_client_report(
            PROXY_DENIED_REQUEST, connection->to,
            "only HTTP passes to a host that 'actions' names; give its rules a port");
}

/* A route's scheme is the profile's. Any other host is spoken to as the client spoke. */
static bool secure_upstream(struct connection *connection)
{
    struct credential *credential = connection->credential;
    if (credential ? !credential->route->tls : !connection->client.tls)
        return true;
    bool has_own = credential && credential->trust.pem;
    SSL *tls = tls_connect(has_own ? &credential->trust : &connection->proxy->host_trust,
                           connection->host);
    if (tls)
        stream_start_tls(&connection->upstream, tls, &connection->proxy->record_room);
    return tls;
}

void connection_dialled(struct connection *connection, int fd, const struct broker_message *answer)
{
    connection->upstream.fd = fd;
    connection->upstream.writable = true;
    wake(connection);
    if (fd < 0 && answer->refused) {
        /* Nothing has been read, but a client of that port can be told why. */
        connection->names_destinations |= connection->to.port == PORT_HTTP;
        connection_fail(connection, 403, "refused %s:%u: %s", connection->host, connection->to.port,
                        answer->text);
    } else if (fd < 0) {
        connection_fail(connection, 502, "%s", answer->text);
    } else if (loop_try_watch(&connection->proxy->loop, &connection->upstream_watch, fd,
                              STREAM_EVENTS) < 0 ||
               !secure_upstream(connection)) {
        connection_fail(connection, 502, "cannot set up the connection to %s", connection->host);
    } else if (connection->phase == PHASE_DIALLING) {
        confirm_tunnel(connection);
        connection_enter(connection, PHASE_RELAY);
    } else {
        connection->since = connection->proxy->now;
    }
}

static bool first_byte_step(struct connection *connection)
{
    struct stream *client = &connection->client;
    if (stream_backlog(client) > 0) /* the answer to CONNECT must go out in the clear */
        return false;
    struct span first = stream_read(client, proxy_room(connection->proxy));
    if (first.length == 0) {
        if (client->ended)
            connection_enter(connection, PHASE_CLOSED);
        return false;
    }
    stream_unread(client, first);
    request_begin(connection);
    if (first.bytes[0] == TLS_HANDSHAKE) {
        SSL *tls =
            tls_accept(&connection->proxy->tls_server, connection_asked_for(connection).host);
        if (tls)
            stream_start_tls(client, tls, &connection->proxy->record_room);
        else
            connection_enter(connection, PHASE_CLOSED);
    }
    return true;
}

void connection_reset(struct connection *connection, struct stream *stream)
{
    if (stream_is_delivered(stream)) {
        stream_reset_on_close(stream);
        connection_enter(connection, PHASE_CLOSED);
    } else {
        connection->awaits_delivery = connection->proxy->awaits_delivery = true;
    }
}

void connections_check_delivery(struct proxy *proxy)
{
    struct connection *connection = NULL;
    proxy->awaits_delivery = false;
    TAILQ_FOREACH(connection, &proxy->all, in_all)
    {
        if (connection->awaits_delivery)
            wake(connection);
    }
}

static bool closing_step(struct connection *connection)
{
    struct stream *client = &connection->client;
    if (connection->is_aborted)
        connection_reset(connection, client);
    else if (stream_backlog(client) == 0)
        stream_finish(client);
    bool discarded = stream_read(client, proxy_room(connection->proxy)).length > 0;
    if (client->ended && client->write_closed)
        connection_enter(connection, PHASE_CLOSED);
    return discarded;
}

static bool step(struct connection *connection)
{
    enum phase phase = connection->phase;
    bool moved = false;
    if (phase == PHASE_FIRST_BYTE)
        moved = first_byte_step(connection);
    else if (phase == PHASE_REQUEST || phase == PHASE_PUSH || phase == PHASE_EXCHANGE)
        moved = request_step(connection);
    else if (phase == PHASE_REPLAY)
        moved = replay_step(connection);
    else if (phase == PHASE_DIALLING)
        dials_check_client(connection);
    else if (phase == PHASE_RELAY)
        moved = relay_step(connection);
    else if (phase == PHASE_CLOSING)
        moved = closing_step(connection);
    moved |= stream_flush(&connection->upstream);
    if (connection->phase == PHASE_EXCHANGE)
        moved |= response_step(connection);
    else if (connection->phase == PHASE_REQUEST)
        connection_check_idle_upstream(connection);

    bool sent = stream_flush(&connection->client);
    bool relays =
        phase == PHASE_RELAY && !connection->client.has_failed && !connection->upstream.has_failed;
    if (sent || (moved && (phase == PHASE_EXCHANGE || relays)))
        connection->since = connection->proxy->now;
    if (connection->client.problem && connection->phase != PHASE_RELAY)
        connection_enter(connection, PHASE_CLOSED);
    return moved || sent || connection->phase != phase;
}

void connections_run(struct proxy *proxy)
{
    /* Those that wake again go to the back, and wait until the next events have been handled. */
    for (size_t turns = proxy->connection_count; turns > 0 && !TAILQ_EMPTY(&proxy->runnable);
         turns--) {
        struct connection *connection = TAILQ_FIRST(&proxy->runnable);
        TAILQ_REMOVE(&proxy->runnable, connection, in_runnable);
        connection->is_runnable = false;
        int steps = 0;
        while (connection->phase != PHASE_CLOSED && steps < STEPS_PER_TURN && step(connection))
            steps++;
        if (connection->phase == PHASE_CLOSED) {
            destroy(connection);
        } else if (steps == STEPS_PER_TURN) {
            wake(connection);
            return;
        }
    }
}

/* 0 for no limit. */
static int timeout_seconds(const struct connection *connection)
{
    if (stream_backlog(&connection->client) > 0 || connection->awaits_delivery)
        return STALL_SECONDS;
    switch (connection->phase) {
    case PHASE_REQUEST:
        return connection->request.head_bytes > 0 || stream_is_shaking_hands(&connection->client)
                   ? HEAD_SECONDS
                   : IDLE_SECONDS;
    case PHASE_EXCHANGE:
        /* A client that has closed its half is most likely gone. */
        return stream_is_shaking_hands(&connection->upstream) || connection->client.hung_up
                   ? HEAD_SECONDS
                   : STALL_SECONDS;
    case PHASE_RELAY:
        return connection->client.hung_up || connection->upstream.hung_up ? STALL_SECONDS : 0;
    case PHASE_DIALLING: /* the broker answers every dial, and has the limit on a question */
        return connection->proxy->policy.asks ? 0 : HEAD_SECONDS;
    case PHASE_CLOSING:
        return LINGER_SECONDS;
    default:
        return HEAD_SECONDS;
    }
}

static void expire(struct connection *connection, int seconds)
{
    enum phase phase = connection->phase;
    bool idle = phase == PHASE_REQUEST && connection->request.head_bytes == 0;
    if (phase == PHASE_FIRST_BYTE)
        connection_note_not_http(connection);
    if (idle || phase == PHASE_CLOSING || phase == PHASE_RELAY ||
        stream_backlog(&connection->client) > 0)
        connection_enter(connection, PHASE_CLOSED);
    else if (phase == PHASE_REQUEST || phase == PHASE_PUSH)
        connection_fail(connection, 408, "the request took over %d s to arrive", seconds);
    else if (stream_is_shaking_hands(&connection->upstream))
        connection_fail(connection, 504, "%s did not finish its TLS handshake within %d s",
                        connection->host, seconds);
    else
        connection_fail(connection, 504, "nothing moved to or from %s for %d s", connection->host,
                        seconds);
}

void connections_expire(struct proxy *proxy)
{
    struct connection *connection = NULL;
    TAILQ_FOREACH(connection, &proxy->all, in_all)
    {
        int seconds = timeout_seconds(connection);
        if (seconds > 0 && proxy->now - connection->since > seconds)
            expire(connection, seconds);
        /* A quiet connection should not keep the buffers of its busiest moment. */
        if (proxy->now - connection->since > 1 && stream_backlog(&connection->client) == 0)
            queue_free(&connection->client.out);
        if (proxy->now - connection->since > 1 && stream_backlog(&connection->upstream) == 0)
            queue_free(&connection->upstream.out);
    }
}
