/* A connection whose bytes pass unread: to an allowed host, or after a WebSocket upgrade. */
#include "programs/proxy/proxy.h"

enum {
    MAX_HELLO_BYTES = 64 * 1024
};

/* Many sites share an address, and the name in a ClientHello picks among them. */
static bool may_ask_for(const struct connection *connection, const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct egress_config *config = &connection->proxy->policy.config;
    struct destination asked;
    if (name[0] == '\0')
        return true;
    if (!destination_parse(&pool, name, &asked) || host_is_wildcard(asked.host))
        return false;
    asked.port = connection->to.port;
    uint32_t ignored = 0;
    bool by_address =
        host_is_address(connection->host, NULL) || host_is_loopback(connection->host, &ignored);
    if (policy_inspects(config, asked) || policy_aliased_route(config, asked))
        return false;
    return by_address || streq(asked.host, connection->host) || policy_allows(config, asked);
}

/* Holds the client's first bytes until it is clear that they are not TLS, or are TLS for a name
 * that is allowed. */
static void check_client_hello(struct connection *connection, struct span piece)
{
    static const char record[] = {0x16, 0x03}; /* a handshake, of any version of TLS */
    struct buf *held = &connection->held;
    buf_add_n(held, piece.bytes, piece.length);
    if (memcmp(held->data, record, held->length < sizeof record ? held->length : sizeof record) ==
        0) {
        struct sni_parser *sni_parser = &connection->sni_parser;
        enum client_hello hello =
            sni_parser_feed(&connection->proxy->sni_context, sni_parser, piece);
        if (hello == HELLO_PARTIAL && held->length < MAX_HELLO_BYTES)
            return;
        if (hello != HELLO_COMPLETE || !may_ask_for(connection, sni_parser->name)) {
            broker_client_report(PROXY_DENIED_REQUEST, connection->to,
                                 "its TLS ClientHello was malformed, or asked for another host");
            connection_enter(connection, PHASE_CLOSED);
            return;
        }
    }
    connection->hello_is_checked = true;
    buf_add_n(&connection->upstream.out.buf, held->data, held->length);
    buf_free(held);
}

static bool is_broken(const struct stream *stream)
{
    return stream->has_failed || stream->problem;
}

/* What is sent to a broken stream is dropped, as its sender may read nothing until it is done. */
static struct span take(struct connection *connection, struct stream *from, struct stream *to)
{
    if (stream_backlog(to) > 0 || (to->write_closed && !is_broken(to)))
        return (struct span){0};
    struct span piece = stream_read(from, proxy_room(connection->proxy));
    if (piece.length == 0 && from->ended && !from->was_reset) {
        to->is_cut_short = !stream_ended_in_order(from);
        stream_finish(to);
    }
    return piece;
}

/* Passes each EOF or reset on as it came, after the data that preceded it. */
static void end_if_over(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct stream *upstream = &connection->upstream;
    if (is_broken(client) && is_broken(upstream))
        connection_enter(connection, PHASE_CLOSED);
    else if (client->ended && upstream->ended && client->write_closed && upstream->write_closed)
        connection_enter(connection, PHASE_CLOSING);
    else if (is_broken(upstream) && upstream->ended)
        connection_reset(connection, client);
    else if (is_broken(client) && client->ended)
        connection_reset(connection, upstream);
}

bool relay_step(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct stream *upstream = &connection->upstream;
    struct span inward = take(connection, upstream, client);
    if (inward.length > 0 && !connection->credential)
        stream_write(client, inward);
    else if (inward.length > 0 && !websocket_pass(&connection->websocket, &connection->scrubber,
                                                  inward, &client->out.buf))
        connection_fail(connection, 502, "a malformed WebSocket frame");
    if (connection->phase != PHASE_RELAY)
        return true;

    struct span outward = take(connection, client, upstream);
    if (outward.length > 0 && connection->hello_is_checked)
        stream_write(upstream, outward);
    else if (outward.length > 0)
        check_client_hello(connection, outward);

    if (connection->phase == PHASE_RELAY)
        end_if_over(connection);
    return inward.length > 0 || outward.length > 0;
}

bool relay_has_unsent(struct connection *connection)
{
    struct stream *client = &connection->client;
    if (connection->phase == PHASE_DIALLING)
        return !connection->names_destinations && stream_has_input(client);
    return connection->phase == PHASE_RELAY && !connection->upstream.write_closed &&
           (!stream_is_delivered(&connection->upstream) || stream_has_input(client));
}
