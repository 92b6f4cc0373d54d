/* Passes an upstream's response to the workload. On a route it is decompressed and scrubbed. */
#include <stdlib.h>
#include <strings.h>

#include "programs/proxy/proxy.h"

enum {
    SWITCHING_PROTOCOLS = 101,
    NO_CONTENT = 204,
    NOT_MODIFIED = 304,
    GZIP_OR_ZLIB = 32 + MAX_WBITS,
    GZIP_MAGIC = 0x1f,
    ZLIB_METHOD = 0x0f,
};

static void stop_inflating(struct inflater *inflater)
{
    if (inflater->zlib)
        inflateEnd(inflater->zlib);
    free(inflater->zlib);
    queue_free(&inflater->input);
    *inflater = (struct inflater){0};
}

void response_free(struct connection *connection)
{
    stop_inflating(&connection->inflater);
    http_free(&connection->response);
    scrubber_free(&connection->scrubber);
    buf_free(&connection->websocket.control);
}

static void deliver(struct connection *connection, struct span piece)
{
    struct buf *out = &connection->client.out.buf;
    size_t framed =
        connection->exchange.chunks_response ? scrubber_yield(&connection->scrubber, piece) : 0;
    http_begin_chunk(out, framed);
    size_t start = out->length;
    scrubber_pass(&connection->scrubber, piece, out);
    recording_add(connection, out, start);
    http_end_chunk(out, framed);
}

static void on_body(void *context, struct span piece)
{
    struct connection *connection = context;
    if (connection->inflater.zlib)
        buf_add_n(&connection->inflater.input.buf, piece.bytes, piece.length);
    else
        deliver(connection, piece);
}

void response_begin(struct connection *connection)
{
    http_begin(&connection->response, HTTP_RESPONSE, on_body, connection);
    connection->scrubber.needles = connection->credential ? &connection->credential->needles : NULL;
}

static void fail_upstream(struct connection *connection, const char *problem)
{
    connection_fail(connection, 502, "no valid response from %s: %s", connection->host, problem);
}

/* Upstreams are asked not to compress, but some do anyway. Returns false if it cannot be undone. */
static bool prepare_inflater(struct connection *connection)
{
    size_t count = 0;
    const char *coding = http_find(&connection->response, "content-encoding", &count);
    if (count == 0 || (count == 1 && (!*coding || strcasecmp(coding, "identity") == 0)))
        return true;
    static const char *const known[] = {"gzip", "x-gzip", "deflate", NULL};
    if (count > 1 || !http_name_among(coding, known))
        return false;
    z_stream *zlib = calloc(1, sizeof *zlib);
    if (!zlib || inflateInit2(zlib, GZIP_OR_ZLIB) != Z_OK)
        out_of_memory();
    connection->inflater = (struct inflater){.zlib = zlib, .drained = true, .ended = true};
    connection->inflater.may_be_raw = strcasecmp(coding, "deflate") == 0;
    return true;
}

/* One buffer at a time, so that a compression bomb meets the same back-pressure as any body. */
static void inflate_some(struct connection *connection)
{
    struct inflater *inflater = &connection->inflater;
    struct span input = queue_front(&inflater->input);
    struct span room = proxy_room(connection->proxy);
    z_stream *zlib = inflater->zlib;
    if (inflater->ended) /* a gzip stream may have several members */
        inflateReset(zlib);
    if (inflater->may_be_raw && input.length > 0 && input.bytes[0] != GZIP_MAGIC &&
        (input.bytes[0] & ZLIB_METHOD) != Z_DEFLATED)
        inflateReset2(zlib, -MAX_WBITS);
    inflater->may_be_raw = false;
    zlib->next_in = (Bytef *)input.bytes;
    zlib->avail_in = (uInt)input.length;
    zlib->next_out = (Bytef *)room.bytes;
    zlib->avail_out = (uInt)room.length;
    int result = inflate(zlib, Z_SYNC_FLUSH);
    queue_take(&inflater->input, input.length - zlib->avail_in);
    inflater->ended = result == Z_STREAM_END;
    inflater->drained = zlib->avail_out > 0 || inflater->ended;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR)
        deliver(connection, (struct span){room.bytes, room.length - zlib->avail_out});
    else
        fail_upstream(connection, "its compressed body is corrupt");
}

static void add_framing(struct connection *connection, bool has_body, struct buf *out)
{
    const struct http_message *request = &connection->request;
    const struct http_message *response = &connection->response;
    struct exchange *exchange = &connection->exchange;
    int status = response->parser.status_code;
    if (status == SWITCHING_PROTOCOLS)
        buf_add(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    if (status < 200)
        return;
    bool modern = request->parser.http_minor > 0;
    /* After an early answer, nobody can tell whether the rest of the request will come. */
    exchange->closes_client = !request->keep_alive || !modern || !request->complete;
    if (response->has_length && !connection->inflater.zlib && status != NO_CONTENT) {
        http_add_length(out, response->length);
    } else if (has_body && modern) {
        exchange->chunks_response = true;
        http_add_field(out, "Transfer-Encoding", "chunked");
    } else if (has_body) { /* only the end of the connection marks the end of this body */
        stream_reset_on_close(&connection->client);
    }
    if (exchange->closes_client)
        http_add_field(out, "Connection", "close");
}

static void add_head(struct connection *connection, bool has_body)
{
    const struct http_message *response = &connection->response;
    struct buf *out = &connection->client.out.buf;
    size_t start = out->length;
    buf_add(out, "HTTP/1.1 ");
    http_add_number(out, response->parser.status_code, 10);
    buf_add(out, " ");
    buf_add(out, response->head.data);
    buf_add(out, "\r\n");
    list_each(field, response->fields) {
        /* Alt-Svc would lead a client round the proxy, and a session is as good as the secret. */
        bool dropped = http_is_hop_field(field->name) || http_name_is(field->name, "alt-svc") ||
                       (connection->credential && http_name_is(field->name, "set-cookie")) ||
                       (connection->inflater.zlib && http_name_is(field->name, "content-encoding"));
        if (!dropped)
            http_copy_field(out, field);
    }
    add_framing(connection, has_body, out);
    buf_add(out, "\r\n");
    if (connection->credential)
        needles_mask(&connection->credential->needles,
                     (struct span){out->data + start, out->length - start});
}

static void take_interim_head(struct connection *connection)
{
    if (connection->request.parser.http_minor > 0)
        add_head(connection, false);
    connection->exchange.upstream_reused = false; /* the request got there, so no retry is safe */
    response_begin(connection);
}

static void take_switch(struct connection *connection)
{
    size_t count = 0;
    const char *protocol = http_find(&connection->response, "upgrade", &count);
    if (!connection->exchange.wants_websocket || count != 1 ||
        strcasecmp(protocol, "websocket") != 0) {
        fail_upstream(connection, "it switched to a protocol that was not asked for");
        return;
    }
    add_head(connection, false);
    connection->exchange.response_begun = connection->hello_is_checked = true;
    connection_enter(connection, PHASE_RELAY);
}

static void take_head(struct connection *connection)
{
    struct http_message *response = &connection->response;
    int status = response->parser.status_code;
    bool has_body = status != NO_CONTENT && status != NOT_MODIFIED && !response->complete &&
                    connection->request.parser.method != HTTP_HEAD;
    if (status < 100) {
        fail_upstream(connection, "its status is below 100");
    } else if (status == SWITCHING_PROTOCOLS) {
        take_switch(connection);
    } else if (status < 200) {
        take_interim_head(connection);
    } else if (has_body && connection->credential && !prepare_inflater(connection)) {
        fail_upstream(connection, "its Content-Encoding cannot be searched for the secret");
    } else {
        add_head(connection, has_body);
        connection->exchange.response_begun = true;
        recording_take_head(connection);
        response->complete = !has_body;
    }
}

static void finish(struct connection *connection)
{
    struct buf *out = &connection->client.out.buf;
    struct exchange *exchange = &connection->exchange;
    if (connection->inflater.zlib && !connection->inflater.ended) {
        fail_upstream(connection, "its compressed body was cut short");
        return;
    }
    size_t framed = exchange->chunks_response ? connection->scrubber.held.length : 0;
    http_begin_chunk(out, framed);
    size_t start = out->length;
    scrubber_finish(&connection->scrubber, out);
    recording_add(connection, out, start);
    recording_end(connection);
    http_end_chunk(out, framed);
    if (exchange->chunks_response)
        buf_add(out, HTTP_LAST_CHUNK);
    stop_inflating(&connection->inflater);
    exchange->response_ended = true;

    struct stream *upstream = &connection->upstream;
    if (!connection->response.keep_alive || upstream->write_closed || stream_backlog(upstream) > 0)
        connection_drop_upstream(connection);
    if (exchange->closes_client)
        connection_enter(connection, PHASE_CLOSING);
    else
        request_begin(connection);
}

static void take_end(struct connection *connection)
{
    struct http_message *response = &connection->response;
    /* A kept connection may close just as a request is sent. Clients know to retry when theirs does
     * the same, and would not after a 502. */
    if (connection->exchange.upstream_reused && response->head_bytes == 0)
        connection_enter(connection, PHASE_CLOSING);
    else if (connection->upstream.problem)
        response->problem = connection->upstream.problem;
    else if (response->has_head && !stream_ended_in_order(&connection->upstream))
        response->problem = "its connection was cut before TLS had ended";
    else
        http_feed_end(response);
}

/* The bulk of a body that keeps its framing is read to where it will be sent from. */
static struct span choose_room(struct connection *connection)
{
    const struct http_message *response = &connection->response;
    struct span room = proxy_room(connection->proxy);
    if (connection->exchange.response_begun && response->has_length && !connection->inflater.zlib &&
        response->parser.content_length >= room.length && connection->upstream.unread.length == 0)
        room.bytes =
            scrubber_reserve(&connection->scrubber, room.length, &connection->client.out.buf);
    return room;
}

static bool read_some(struct connection *connection)
{
    struct http_message *response = &connection->response;
    struct span input = stream_read(&connection->upstream, choose_room(connection));
    if (input.length == 0 && !connection->upstream.ended)
        return false;
    if (input.length == 0)
        take_end(connection);
    while (input.length > 0 && connection->phase == PHASE_EXCHANGE && !response->complete &&
           !response->problem) {
        input = http_feed(response, input);
        if (response->has_head && !response->problem && !connection->exchange.response_begun)
            take_head(connection);
    }
    if (connection->upstream_wanted)
        stream_unread(&connection->upstream, input);
    if (response->problem)
        fail_upstream(connection, response->problem);
    return true;
}

static bool must_inflate(const struct inflater *inflater)
{
    return inflater->zlib && (!inflater->drained || queue_front(&inflater->input).length > 0);
}

bool response_step(struct connection *connection)
{
    struct stream *upstream = &connection->upstream;
    if (stream_backlog(&connection->client) > 0)
        return false;
    if (must_inflate(&connection->inflater))
        inflate_some(connection);
    else if (!read_some(connection))
        return false;
    if (connection->phase == PHASE_EXCHANGE && connection->response.complete &&
        !must_inflate(&connection->inflater)) {
        connection->response.keep_alive &= upstream->unread.length == 0 && !upstream->ended;
        finish(connection);
    }
    return true;
}
