/* Reads the workload's requests, works out where each is going, and asks the rules. */
#include <openssl/crypto.h>
#include <strings.h>

#include "launcher/layers/egress/encoding.h"
#include "programs/proxy/narration.h"
#include "programs/proxy/rules.h"
#include "programs/proxy/vigilance.h"

#define PUSH_PATH "**/git-receive-pack"

/* A request that is being judged. */
struct hearing {
    struct connection *connection;
    struct pool pool;
    const char *path;
    const char *query; /* with its '?', or empty */
    const char *url;   /* as a snapshot knows it; NULL if none has a part in this */
    struct question question;
};

static void hearing_free(struct hearing *hearing)
{
    pool_free(&hearing->pool);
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
#define turn_away(connection, ...) (connection_fail(connection, __VA_ARGS__), false)

static bool refuse(struct hearing *hearing, int status, const char *reason)
{
    const struct ref_change *change = hearing->question.change;
    const char *what =
        change ? pool_format(&hearing->pool, "git push to %s %.100s",
                             change->deletes ? "delete" : "update", change->name)
               : pool_format(&hearing->pool, "%s %.100s", hearing->question.method, hearing->path);
    const char *text = pool_format(&hearing->pool, "%s: %s", what, reason);
    narrate_refusal(hearing->connection, hearing->path, text);
    return turn_away(hearing->connection, status, "refused %s", text);
}

static bool begins_with_secret(const char *text, const char *wanted)
{
    return strlen(text) >= strlen(wanted) && CRYPTO_memcmp(text, wanted, strlen(wanted)) == 0;
}

static bool is_logged_in(struct hearing *hearing)
{
    struct pool *pool = &hearing->pool;
    const char *token = hearing->connection->proxy->policy.token;
    const char *given = http_find(&hearing->connection->request, "proxy-authorization", NULL);
    if (!token)
        return true;
    return given && strncasecmp(given, "Basic ", strlen("Basic ")) == 0 &&
           begins_with_secret(given + strlen("Basic "),
                              encode_base64(pool, pool_format(pool, "astbox:%s", token)));
}

/* Only a client of the explicit proxy chooses where it goes. Any other may name its own host. */
static bool follow_authority(struct hearing *hearing, const char *authority, uint16_t usual_port)
{
    struct connection *connection = hearing->connection;
    struct destination named;
    if (!destination_parse(&hearing->pool, authority, &named) || host_is_wildcard(named.host) ||
        (named.port == 0 && usual_port == 0))
        return turn_away(connection, 400, "the request names no valid host and port");
    if (named.port == 0)
        named.port = usual_port;
    if (connection->names_destinations)
        connection_aim(connection, named);
    if (destination_matches(connection_asked_for(connection), named))
        return true;
    monitor_report(REPORT_DENIED_REQUEST, named,
                   "it was asked for on a connection to another host");
    return turn_away(connection, 421, "this connection leads only to %s", connection->host);
}

static bool read_target(struct hearing *hearing)
{
    struct connection *connection = hearing->connection;
    const char *target = connection->request.head.data;
    bool plain = strncasecmp(target, "http://", strlen("http://")) == 0;
    bool secure = strncasecmp(target, "https://", strlen("https://")) == 0;
    if (connection->names_destinations && !plain)
        return turn_away(connection, 400, "this is a proxy: send CONNECT, or a whole http:// URL");
    if (plain || secure) {
        const char *authority = strchr(target, '/') + 2;
        target = authority + strcspn(authority, "/?");
        authority = pool_copy_n(&hearing->pool, authority, (size_t)(target - authority));
        if (!follow_authority(hearing, authority, plain ? PORT_HTTP : PORT_HTTPS))
            return false;
    } else if (target[0] != '/') {
        return turn_away(connection, 400, "the request's target is not a path");
    }

    const char *token = connection->proxy->policy.token;
    if (token && connection->door->kind == DOOR_ROUTE) {
        /* The end of the string counts as one of strchr's characters. */
        if (!target[0] || !begins_with_secret(target + 1, token) ||
            !strchr("/?", target[1 + strlen(token)]))
            return turn_away(connection, 403,
                             "use this route's whole URL, as its variable gives it");
        target += 1 + strlen(token);
    }
    hearing->query = strchrnul(target, '?');
    hearing->path = hearing->query == target
                        ? "/"
                        : pool_copy_n(&hearing->pool, target, (size_t)(hearing->query - target));
    return !strchr(target, '#') ||
           turn_away(connection, 400, "the request's target has a fragment");
}

/* A path under the vendor's URL becomes the same path under the gateway's. */
static bool move_path(struct hearing *hearing)
{
    const struct route *route = hearing->connection->alias_of;
    if (!url_path_within(hearing->path, route->alias_path))
        return refuse(hearing, 403,
                      pool_format(&hearing->pool, "the route '%s' stands in only for %s%s",
                                  route->name, route->alias.host, route->alias_path));
    const char *moved = pool_format(&hearing->pool, "%s%s", route->base_path,
                                    hearing->path + strlen(route->alias_path));
    hearing->path = *moved ? moved : "/";
    return true;
}

static bool resembles_push(const struct hearing *hearing)
{
    const char *type = http_find(&hearing->connection->request, "content-type", NULL);
    bool resembles = type && strcasestr(type, "git-receive-pack");
    for (unsigned reading = 0; reading < READINGS; reading++)
        resembles = resembles ||
                    target_matches(PUSH_PATH, &hearing->question.path.segments[reading], reading);
    return resembles;
}

/* A rule about refs passes a request for the sake of its body, so a request that a server could
 * take for anything but a push must not count as one. */
static bool is_push(const struct hearing *hearing)
{
    const struct http_message *request = &hearing->connection->request;
    const struct request_path *path = &hearing->question.path;
    size_t count = 0;
    const char *type = http_find(request, "content-type", &count);
    return request->parser.method == HTTP_POST && count == 1 &&
           streq(type, "application/x-git-receive-pack-request") && !hearing->query[0] &&
           path->habits == READING_ANY_CASE &&
           target_matches(PUSH_PATH, &path->segments[READING_STRICT], READING_STRICT);
}

/* Ways to tell a server that the request is not what its first line says. */
static bool has_override(const struct hearing *hearing)
{
    static const char *const names[] = {"x-http-method-override", "x-http-method",
                                        "x-method-override",      "x-original-url",
                                        "x-rewrite-url",          NULL};
    list_each(field, hearing->connection->request.fields) {
        if (http_name_among(field->name, names))
            return true;
    }
    SCOPED(pool_free) struct pool pool = {0};
    const char *query = decode_percent(&pool, hearing->query);
    return strstr(query, "?_method=") || strstr(query, "&_method=") ||
           strstr(query, "$httpMethod=");
}

static bool ask_rules(struct hearing *hearing)
{
    const struct egress_config *config = &hearing->connection->proxy->policy.config;
    const char *reason = rules_refusal(&hearing->pool, config, &hearing->question);
    if (!reason && hearing->connection->proxy->policy.narrates)
        hearing->connection->exchange.allowed_by = rules_allowing(config, &hearing->question);
    return !reason || refuse(hearing, 403, reason);
}

/* Returns false for a request that a snapshot has a part in, and that is no plain download. */
static bool hear_for_snapshot(struct hearing *hearing)
{
    struct connection *connection = hearing->connection;
    const struct egress_config *config = &connection->proxy->policy.config;
    const struct http_message *request = &connection->request;
    bool replays = policy_replays(config, connection->to);
    if (!replays && !policy_records(config, connection->to))
        return true;
    bool tls =
        hearing->question.route ? hearing->question.route->tls : connection->client.tls != NULL;
    hearing->url =
        url_of_request(&hearing->pool, tls, connection->to, hearing->path, hearing->query);
    if ((request->parser.method == HTTP_GET || request->parser.method == HTTP_HEAD) &&
        request->complete && !has_override(hearing))
        return true;
    if (!replays)
        return refuse(hearing, 403, "a snapshot records only GET and HEAD, with no body");
    shelf_note(&connection->proxy->shelf, NEWS_MISSED, "%s %s", hearing->question.method,
               hearing->url);
    return refuse(hearing, 403, "a snapshot answers only GET and HEAD, with no body");
}

/* Returns whether the request may go on, as far as its head can tell. */
static bool hear(struct hearing *hearing)
{
    struct connection *connection = hearing->connection;
    struct question *question = &hearing->question;
    size_t hosts = 0;
    http_find(&connection->request, "host", &hosts);
    if (hosts > 1)
        return turn_away(connection, 400, "the request has more than one Host");
    if (!read_target(hearing))
        return false;
    routing_choose(connection, hearing->path);
    *question = (struct question){
        .to = connection->to,
        .route = connection->credential ? connection->credential->route : NULL,
        .method = llhttp_method_name(connection->request.parser.method),
    };
    if (request_shows_decoy(connection))
        return refuse(hearing, 403, DECOY_SHOWN);
    if (connection->alias_of && !move_path(hearing))
        return false;
    if (question->route && streq(question->method, "TRACE"))
        return refuse(hearing, 403, "it would echo the credential");
    if (!hear_for_snapshot(hearing))
        return false;
    if (!rules_apply(&connection->proxy->policy.config, question->to, question->route))
        return true;
    const char *doubt = target_normalise(&hearing->pool, hearing->path, &question->path);
    if (doubt || has_override(hearing))
        return refuse(hearing, 403, doubt ? doubt : "it overrides its own method or path");
    hearing->path = question->path.text;
    if (rules_name_refs(&connection->proxy->policy.config, question->to) &&
        resembles_push(hearing)) {
        question->is_push = is_push(hearing);
        if (!question->is_push)
            return refuse(hearing, 403, "it resembles a git push, but is not one as git sends it");
    }
    return ask_rules(hearing);
}

static void open_tunnel(struct hearing *hearing)
{
    struct connection *connection = hearing->connection;
    if (!connection->names_destinations || !connection->request.complete) {
        connection_fail(connection, 403, "this connection opens no tunnels");
    } else if (follow_authority(hearing, connection->request.head.data, 0)) {
        connection_drop_upstream(connection);
        connection_begin(connection);
    }
}

static void hold_push(struct hearing *hearing)
{
    struct connection *connection = hearing->connection;
    const struct http_message *request = &connection->request;
    if (http_find(request, "content-encoding", NULL)) {
        refuse(hearing, 403, "the refs of a compressed push cannot be checked");
        return;
    }
    if (request->parser.http_minor > 0 && http_lists(request, "expect", "100-continue")) {
        buf_add(&connection->client.out.buf, "HTTP/1.1 100 Continue\r\n\r\n");
        connection->exchange.told_to_continue = true;
    }
    connection_enter(connection, PHASE_PUSH);
}

static void judge_head(struct connection *connection)
{
    SCOPED(hearing_free) struct hearing hearing = {.connection = connection};
    const struct http_message *request = &connection->request;
    if (connection->names_destinations && !is_logged_in(&hearing)) {
        connection_fail(connection, 407, "use the proxy's whole URL, as https_proxy gives it");
        return;
    }
    if (request->parser.method == HTTP_CONNECT) {
        open_tunnel(&hearing);
        return;
    }
    if (!hear(&hearing))
        return;
    if (forward_is_spent(request)) {
        connection_fail(connection, 501, "Max-Forwards ends this request at the proxy");
        return;
    }
    if (policy_replays(&connection->proxy->policy.config, connection->to)) {
        narrate_request(connection, hearing.path);
        replay_begin(connection, hearing.url);
        return;
    }
    if (hearing.url)
        recording_begin(connection, hearing.url);
    if (hearing.question.is_push)
        hold_push(&hearing);
    else
        forward_head(connection, hearing.path, hearing.query);
}

static void judge_push(struct connection *connection)
{
    struct buf *held = &connection->held;
    enum push_state state =
        push_scan(buf_text(held), held->length, &connection->exchange.push_scanned);
    SCOPED(hearing_free) struct hearing hearing = {.connection = connection};
    if ((state == PUSH_PARTIAL && !connection->request.complete) || !hear(&hearing))
        return;
    ref_changes changes = {0};
    if (state != PUSH_WHOLE || !push_read(&hearing.pool, held->data, &changes)) {
        refuse(&hearing, 403, "its commands are malformed, signed, or over 256 KiB");
        return;
    }
    list_each(change, changes) {
        hearing.question.change = change;
        if (!ask_rules(&hearing))
            return;
    }
    forward_head(connection, hearing.path, hearing.query);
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
        judge_head(connection);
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
        judge_push(connection);
    if (connection->phase == PHASE_EXCHANGE && request->complete && request->chunked)
        buf_add(&connection->upstream.out.buf, HTTP_LAST_CHUNK);
    return true;
}
