/* Writes an allowed request to its upstream. Where it goes was settled by the listener that it came
 * through, so nothing in the request can send a secret elsewhere. */
#include <stdlib.h>

#include "programs/proxy/events.h"
#include "programs/proxy/target.h"

/* -1 unless the request is one whose hops are counted. */
static long long hops_left(const struct http_message *request)
{
    bool counts = request->parser.method == HTTP_OPTIONS || request->parser.method == HTTP_TRACE;
    const char *text = counts ? http_find(request, "max-forwards", NULL) : NULL;
    return text && *text && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : -1;
}

bool forward_is_spent(const struct http_message *request)
{
    return hops_left(request) == 0;
}

static bool is_passed_on(const struct connection *connection, const char *name)
{
    /* A gateway may pick the site by any of these. */
    static const char *const rewritten[] = {"host", "x-forwarded-host", "x-host", "forwarded",
                                            NULL};
    /* With a credential of its own, a workload could send data to an account of its choosing. The
     * last three would let the upstream recode what has to be scrubbed. */
    static const char *const not_on_routes[] = {
        "authorization",
        "cookie",
        "x-api-key",
        "api-key",
        "x-goog-api-key",
        "accept-charset",
        "accept-encoding",
        "sec-websocket-extensions",
        NULL,
    };
    const struct credential *credential = connection->credential;
    if (http_name_is(name, "expect"))
        return connection->request.parser.http_minor > 0 && !connection->exchange.told_to_continue;
    if (http_is_hop_field(name) || http_name_among(name, rewritten) ||
        recording_withholds(connection, name))
        return false;
    return !credential || !(http_name_among(name, not_on_routes) ||
                            http_name_is(name, credential->route->header_name));
}

static void add_host(const struct connection *connection, struct buf *out)
{
    bool tls = connection->credential ? connection->credential->route->tls
                                      : connection->client.tls != NULL;
    buf_add(out, "Host: ");
    buf_add(out, connection->host);
    if (connection->to.port != (tls ? PORT_HTTPS : PORT_HTTP)) {
        buf_add(out, ":");
        http_add_number(out, connection->to.port, 10);
    }
    buf_add(out, "\r\n");
}

static void add_clients_fields(const struct connection *connection, struct buf *out)
{
    long long hops = hops_left(&connection->request);
    list_each(field, connection->request.fields) {
        if (is_passed_on(connection, field->name) &&
            !(hops > 0 && http_name_is(field->name, "max-forwards")))
            http_copy_field(out, field);
    }
    if (hops > 0)
        buf_format(out, "Max-Forwards: %lld\r\n", hops - 1);
}

/* Any other upgrade, such as to HTTP/2, would take later requests past the rules. */
static bool wants_websocket(const struct http_message *request)
{
    return request->parser.upgrade && request->parser.http_minor > 0 && request->complete &&
           request->parser.method == HTTP_GET && http_lists(request, "upgrade", "websocket");
}

void forward_head(struct connection *connection, const char *path, const char *query)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct http_message *request = &connection->request;
    const struct credential *credential = connection->credential;
    struct buf *out = &connection->upstream.out.buf;
    connection_check_idle_upstream(connection);
    events_send_request(connection, path);
    buf_add(out, llhttp_method_name(request->parser.method));
    buf_add(out, " ");
    buf_add(out, path);
    buf_add(out, credential
                     ? target_drop_parameters(&pool, query, &credential->route->dropped_parameters)
                     : query);
    buf_add(out, " HTTP/1.1\r\n");
    add_host(connection, out);
    add_clients_fields(connection, out);
    if (credential)
        http_add_field(out, credential->route->header_name, credential->header_value);
    if (credential || connection->recording.url)
        http_add_field(out, "Accept-Encoding", "identity");
    connection->exchange.wants_websocket = wants_websocket(request) && !connection->recording.url;
    if (connection->exchange.wants_websocket)
        buf_add(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    if (request->chunked)
        http_add_field(out, "Transfer-Encoding", "chunked");
    else if (request->has_length)
        http_add_length(out, request->length);
    buf_add(out, "\r\n");

    connection->exchange.upstream_reused = connection->upstream_wanted;
    if (!connection->upstream_wanted)
        dials_request(connection);
    response_begin(connection);
    connection_enter(connection, PHASE_EXCHANGE);
}

void forward_body(struct connection *connection, struct span piece)
{
    struct buf *out = &connection->upstream.out.buf;
    size_t framed = connection->request.chunked ? piece.length : 0;
    http_begin_chunk(out, framed);
    buf_add_n(out, piece.bytes, piece.length);
    http_end_chunk(out, framed);
}
