/* Reads the workload's requests, works out where each is going, and applies the rules. */
#include <openssl/crypto.h>
#include <strings.h>

#include "common/encoding.h"
#include "common/text.h"
#include "programs/proxy/decoy.h"
#include "programs/proxy/events.h"
#include "programs/proxy/rules.h"

#define PUSH_PATH "**/git-receive-pack"
#define PUSH_RESULT "application/x-git-receive-pack-result"

/* A request that is being checked. */
struct request_check {
    struct connection *connection;
    struct pool pool;
    const char *path;
    const char *query; /* with its '?', or empty */
    const char *url;   /* as a snapshot knows it; NULL if no snapshot is involved */
    struct rule_query rule_query;
};

static void request_check_free(struct request_check *check)
{
    pool_free(&check->pool);
}

static void on_body(void *context, struct span piece)
{
    struct connection *connection = context;
    if (connection->phase == PHASE_PUSH)
        buf_add_n(&connection->held, piece.bytes, piece.length);
    else
        forward_body(connection, piece);
}

void request_begin(struct connection *connection)
{
    http_begin(&connection->request, HTTP_REQUEST, on_body, connection);
    connection->exchange = (struct exchange){0};
    connection_enter(connection, PHASE_REQUEST);
}

/* Evaluates to false, so that a failing path is one `return` statement. */
#define reject(connection, ...) (connection_fail(connection, __VA_ARGS__), false)

/* Of a push's HTTP error, git shows only the number. It does show a fatal error on side band 3. */
static void refuse_push(struct request_check *check, const char *text)
{
    SCOPED(buf_free) struct buf line = {0};
    buf_add(&line, "\3astbox: refused ");
    text_escape(&line, text);
    size_t length = strlen("0000") + line.length + 1;
    buf_format(&check->connection->client.out.buf,
               "HTTP/1.1 200 OK\r\nContent-Type: " PUSH_RESULT "\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\n%04zx%s\n",
               length, length, line.data);
    connection_enter(check->connection, PHASE_CLOSING);
}

static bool refuse(struct request_check *check, int status, const char *reason)
{
    const struct ref_change *change = check->rule_query.change;
    const char *what =
        change ? pool_format(&check->pool, "git push to %s %.100s",
                             change->deletes ? "delete" : "update", change->name)
               : pool_format(&check->pool, "%s %.100s", check->rule_query.method, check->path);
    const char *text = pool_format(&check->pool, "%s: %s", what, reason);
    events_send_refusal(check->connection, check->path, text);
    const char *accepted = http_find(&check->connection->request, "accept", NULL);
    if (!change || !accepted || !streq(accepted, PUSH_RESULT))
        return reject(check->connection, status, "refused %s", text);
    refuse_push(check, text);
    return false;
}

static bool begins_with_secret(const char *text, const char *wanted)
{
    return strlen(text) >= strlen(wanted) && CRYPTO_memcmp(text, wanted, strlen(wanted)) == 0;
}

static bool is_logged_in(struct request_check *check)
{
    struct pool *pool = &check->pool;
    const char *token = check->connection->proxy->policy.token;
    const char *given = http_find(&check->connection->request, "proxy-authorization", NULL);
    if (!token)
        return true;
    return given && strncasecmp(given, "Basic ", strlen("Basic ")) == 0 &&
           begins_with_secret(given + strlen("Basic "),
                              encode_base64(pool, pool_format(pool, "astbox:%s", token)));
}

/* Only a client of the explicit proxy chooses where it goes. Any other may name its own host. */
static bool follow_authority(struct request_check *check, const char *authority,
                             uint16_t usual_port)
{
    struct connection *connection = check->connection;
    struct destination named;
    if (!destination_parse(&check->pool, authority, &named) || host_is_wildcard(named.host) ||
        (named.port == 0 && usual_port == 0))
        return reject(connection, 400, "the request names no valid host and port");
    if (named.port == 0)
        named.port = usual_port;
    if (connection->names_destinations)
        connection_set_destination(connection, named);
    if (destination_matches(connection_asked_for(connection), named))
        return true;
    broker_client_report(PROXY_DENIED_REQUEST, named,
                         "it was asked for on a connection to another host");
    return reject(connection, 421, "this connection leads only to %s", connection->host);
}

static bool read_target(struct request_check *check)
{
    struct connection *connection = check->connection;
    const char *target = connection->request.head.data;
    struct url url;
    bool is_absolute = url_split(target, "?", &url);
    if (connection->names_destinations && url.scheme != SCHEME_HTTP)
        return reject(connection, 400, "this is a proxy: send CONNECT, or a whole http:// URL");
    if (is_absolute) {
        target = url.rest;
        if (!follow_authority(check, url_authority(&check->pool, &url),
                              url_default_port(url.scheme == SCHEME_HTTPS)))
            return false;
    } else if (target[0] != '/') {
        return reject(connection, 400, "the request's target is not a path");
    }

    const char *token = connection->proxy->policy.token;
    if (token && connection->listener->kind == LISTENER_ROUTE) {
        /* The end of the string counts as one of strchr's characters. */
        if (!target[0] || !begins_with_secret(target + 1, token) ||
            !strchr("/?", target[1 + strlen(token)]))
            return reject(connection, 403, "use this route's whole URL, as its variable gives it");
        target += 1 + strlen(token);
    }
    check->query = strchrnul(target, '?');
    check->path = check->query == target
                      ? "/"
                      : pool_copy_n(&check->pool, target, (size_t)(check->query - target));
    return !strchr(target, '#') || reject(connection, 400, "the request's target has a fragment");
}

/* A path under the vendor's URL becomes the same path under the gateway's. */
static bool move_path(struct request_check *check)
{
    const struct route *route = check->connection->alias_of;
    if (!url_path_within(check->path, route->alias_path))
        return refuse(check, 403,
                      pool_format(&check->pool, "the route '%s' stands in only for %s%s",
                                  route->name, route->alias.host, route->alias_path));
    const char *moved = pool_format(&check->pool, "%s%s", route->base_path,
                                    check->path + strlen(route->alias_path));
    check->path = *moved ? moved : "/";
    return true;
}

static bool resembles_push(const struct request_check *check)
{
    const char *type = http_find(&check->connection->request, "content-type", NULL);
    bool resembles = type && strcasestr(type, "git-receive-pack");
    for (unsigned reading = 0; reading < READINGS; reading++)
        resembles = resembles ||
                    target_matches(PUSH_PATH, &check->rule_query.path.segments[reading], reading);
    return resembles;
}

/* A rule about refs passes a request for the sake of its body, so a request that a server could
 * take for anything but a push must not count as one. */
static bool is_push(const struct request_check *check)
{
    const struct http_message *request = &check->connection->request;
    const struct request_path *path = &check->rule_query.path;
    size_t count = 0;
    const char *type = http_find(request, "content-type", &count);
    return request->parser.method == HTTP_POST && count == 1 &&
           streq(type, "application/x-git-receive-pack-request") && !check->query[0] &&
           path->quirks == READING_ANY_CASE &&
           target_matches(PUSH_PATH, &path->segments[READING_STRICT], READING_STRICT);
}

/* Ways to tell a server that the request is not what its first line says. */
static bool has_override(const struct request_check *check)
{
    static const char *const names[] = {"x-http-method-override", "x-http-method",
                                        "x-method-override",      "x-original-url",
                                        "x-rewrite-url",          NULL};
    list_each(field, check->connection->request.fields) {
        if (http_name_among(field->name, names))
            return true;
    }
    SCOPED(pool_free) struct pool pool = {0};
    const char *query = decode_percent(&pool, check->query);
    return strstr(query, "?_method=") || strstr(query, "&_method=") ||
           strstr(query, "$httpMethod=");
}

static bool check_rules(struct request_check *check)
{
    const struct egress_config *config = &check->connection->proxy->policy.config;
    const char *reason = rules_refusal(&check->pool, config, &check->rule_query);
    if (!reason && check->connection->proxy->policy.reports_allowed)
        check->connection->exchange.allowed_by = rules_allowing(config, &check->rule_query);
    return !reason || refuse(check, 403, reason);
}

/* A request that is recorded or replayed must be a plain download. */
static bool check_for_snapshot(struct request_check *check)
{
    struct connection *connection = check->connection;
    const struct egress_config *config = &connection->proxy->policy.config;
    const struct http_message *request = &connection->request;
    bool replays = policy_replays(config, connection->to);
    if (!replays && !policy_records(config, connection->to))
        return true;
    bool tls =
        check->rule_query.route ? check->rule_query.route->tls : connection->client.tls != NULL;
    check->url = url_of_request(&check->pool, tls, connection->to, check->path, check->query);
    if ((request->parser.method == HTTP_GET || request->parser.method == HTTP_HEAD) &&
        request->complete && !has_override(check))
        return true;
    if (!replays)
        return refuse(check, 403, "a snapshot records only GET and HEAD, with no body");
    store_client_note(&connection->proxy->store, NOTE_MISSED, "%s %s", check->rule_query.method,
                      check->url);
    return refuse(check, 403, "a snapshot answers only GET and HEAD, with no body");
}

/* Returns whether the request may go on, as far as its head can tell. */
static bool check_request(struct request_check *check)
{
    struct connection *connection = check->connection;
    struct rule_query *rule_query = &check->rule_query;
    size_t hosts = 0;
    http_find(&connection->request, "host", &hosts);
    if (hosts > 1)
        return reject(connection, 400, "the request has more than one Host");
    if (!read_target(check))
        return false;
    routing_choose(connection, check->path);
    *rule_query = (struct rule_query){
        .to = connection->to,
        .route = connection->credential ? connection->credential->route : NULL,
        .method = llhttp_method_name(connection->request.parser.method),
    };
    if (request_shows_decoy(connection))
        return refuse(check, 403, DECOY_SHOWN);
    if (connection->alias_of && !move_path(check))
        return false;
    if (rule_query->route && streq(rule_query->method, "TRACE"))
        return refuse(check, 403, "it would echo the credential");
    if (!check_for_snapshot(check))
        return false;
    if (!rules_apply(&connection->proxy->policy.config, rule_query->to, rule_query->route))
        return true;
    const char *ambiguity = target_normalise(&check->pool, check->path, &rule_query->path);
    if (ambiguity || has_override(check))
        return refuse(check, 403, ambiguity ? ambiguity : "it overrides its own method or path");
    check->path = rule_query->path.text;
    if (rules_name_refs(&connection->proxy->policy.config, rule_query->to) &&
        resembles_push(check)) {
        rule_query->is_push = is_push(check);
        if (!rule_query->is_push)
            return refuse(check, 403, "it resembles a git push, but is not one as git sends it");
    }
    return check_rules(check);
}

static void open_tunnel(struct request_check *check)
{
    struct connection *connection = check->connection;
    if (!connection->names_destinations || !connection->request.complete) {
        connection_fail(connection, 403, "this connection opens no tunnels");
    } else if (follow_authority(check, connection->request.head.data, 0)) {
        connection_drop_upstream(connection);
        connection_begin(connection);
    }
}

static void hold_push(struct request_check *check)
{
    struct connection *connection = check->connection;
    const struct http_message *request = &connection->request;
    if (http_find(request, "content-encoding", NULL)) {
        refuse(check, 403, "the refs of a compressed push cannot be checked");
        return;
    }
    if (request->parser.http_minor > 0 && http_lists(request, "expect", "100-continue")) {
        buf_add(&connection->client.out.buf, "HTTP/1.1 100 Continue\r\n\r\n");
        connection->exchange.told_to_continue = true;
    }
    connection_enter(connection, PHASE_PUSH);
}

static void handle_head(struct connection *connection)
{
    SCOPED(request_check_free) struct request_check check = {.connection = connection};
    const struct http_message *request = &connection->request;
    if (connection->names_destinations && !is_logged_in(&check)) {
        connection_fail(connection, 407, "use the proxy's whole URL, as https_proxy gives it");
        return;
    }
    if (request->parser.method == HTTP_CONNECT) {
        open_tunnel(&check);
        return;
    }
    if (!check_request(&check))
        return;
    if (forward_is_spent(request)) {
        connection_fail(connection, 501, "Max-Forwards ends this request at the proxy");
        return;
    }
    if (policy_replays(&connection->proxy->policy.config, connection->to)) {
        events_send_request(connection, check.path);
        replay_begin(connection, check.url);
        return;
    }
    if (check.url)
        recording_begin(connection, check.url);
    if (check.rule_query.is_push)
        hold_push(&check);
    else
        forward_head(connection, check.path, check.query);
}

static void handle_push(struct connection *connection)
{
    struct buf *held = &connection->held;
    enum push_state state =
        push_scan(buf_text(held), held->length, &connection->exchange.push_scanned);
    SCOPED(request_check_free) struct request_check check = {.connection = connection};
    if ((state == PUSH_PARTIAL && !connection->request.complete) || !check_request(&check))
        return;
    ref_changes changes = {0};
    if (state != PUSH_WHOLE || !push_read(&check.pool, held->data, &changes)) {
        refuse(&check, 403, "its commands are malformed, signed, or over 256 KiB");
        return;
    }
    list_each(change, changes) {
        check.rule_query.change = change;
        if (!check_rules(&check))
            return;
    }
    forward_head(connection, check.path, check.query);
    forward_body(connection, (struct span){held->data, held->length});
    buf_free(held);
}

bool request_step(struct connection *connection)
{
    struct http_message *request = &connection->request;
    struct stream *client = &connection->client;
    /* A client that does not read its responses gets no more of them. */
    struct stream *waiting_for = request->has_head ? &connection->upstream : client;
    if (request->complete || stream_backlog(waiting_for) > 0)
        return false;
    struct span input = stream_read(client, proxy_room(connection->proxy));
    if (input.length == 0) {
        if (client->ended)
            connection_enter(connection, PHASE_CLOSING);
        return false;
    }
    if (request->head_bytes == 0)
        connection->since = connection->proxy->now;
    input = http_feed(request, input);
    if (!request->problem && request->has_head && connection->phase == PHASE_REQUEST) {
        handle_head(connection);
        /* So that a head and a small body leave in one write. */
        if (connection->phase == PHASE_EXCHANGE && !request->complete && input.length > 0)
            input = http_feed(request, input);
    }
    stream_unread(client, input);
    if (request->problem && !request->has_head)
        connection_note_not_http(connection);
    if (request->problem)
        connection_fail(connection, request->problem_status, "bad request: %s", request->problem);
    if (connection->phase == PHASE_PUSH)
        handle_push(connection);
    if (connection->phase == PHASE_EXCHANGE && request->complete && request->chunked)
        buf_add(&connection->upstream.out.buf, HTTP_LAST_CHUNK);
    return true;
}
