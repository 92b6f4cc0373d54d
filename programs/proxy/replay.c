/* Answers a request from the snapshot. Each block is checked against its digest in the buffer that
 * it is sent from, so no change to a file, at whatever moment, gets a wrong byte to the workload.
 */
#include <inttypes.h>

#include "common/fd.h"
#include "programs/proxy/negotiate.h"
#include "programs/proxy/proxy.h"
#include "programs/snapshot/protocol/sha256.h"

void replay_free(struct replay *replay)
{
    if (replay->indexed)
        fd_close(&replay->body);
    *replay = (struct replay){0};
}

static struct request_headers headers_of(const struct http_message *request)
{
    return (struct request_headers){
        .method = llhttp_method_name(request->parser.method),
        .accept = http_find(request, "accept", NULL),
        .range = http_find(request, "range", NULL),
        .if_range = http_find(request, "if-range", NULL),
        .if_match = http_find(request, "if-match", NULL),
        .if_none_match = http_find(request, "if-none-match", NULL),
        .if_modified_since = http_find(request, "if-modified-since", NULL),
        .if_unmodified_since = http_find(request, "if-unmodified-since", NULL),
    };
}

static bool stays_open(const struct connection *connection)
{
    return connection->request.keep_alive && connection->request.parser.http_minor > 0;
}

static const char *phrase_for(unsigned status)
{
    static const char *const phrases[] = {
        [200] = "OK",        [206] = "Partial Content",     [301] = "Moved Permanently",
        [302] = "Found",     [304] = "Not Modified",        [403] = "Forbidden",
        [404] = "Not Found", [412] = "Precondition Failed", [416] = "Range Not Satisfiable",
    };
    return status < COUNT(phrases) && phrases[status] ? phrases[status] : "As Recorded";
}

static void begin_head(struct connection *connection, unsigned status)
{
    buf_format(&connection->client.out.buf, "HTTP/1.1 %u %s\r\n%s", status, phrase_for(status),
               stays_open(connection) ? "" : "Connection: close\r\n");
}

static void add_head(struct connection *connection, const struct entry *entry, struct answer answer)
{
    struct buf *out = &connection->client.out.buf;
    bool is_about_the_body = answer.status != 304 && answer.status != 412 && answer.status != 416;
    begin_head(connection, answer.status);
    list_each(field, entry->fields) {
        if (is_about_the_body || !starts_with(*field, "content-")) {
            buf_add(out, *field);
            buf_add(out, "\r\n");
        }
    }
    /* A HEAD that was recorded says nothing of whether the body was. */
    if (entry->status == 200 && streq(entry->method, "GET"))
        http_add_field(out, "Accept-Ranges", "bytes");
    if (answer.status == 416)
        buf_format(out, "Content-Range: bytes */%" PRIu64 "\r\n", entry->size);
    else if (answer.status == 206 && entry->status != 206)
        buf_format(out, "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n",
                   answer.first, answer.end - 1, entry->size);
    if (streq(entry->method, "GET") && answer.status != 304 && answer.status != 204)
        http_add_length(out, answer.end - answer.first);
    buf_add(out, "\r\n");
}

/* The next request is read only by the next step, when nothing refers to this one any more. */
static void enter_replay(struct connection *connection)
{
    connection->exchange.response_begun = true;
    connection_enter(connection, PHASE_REPLAY);
}

static void answer_miss(struct connection *connection, const struct request_headers *headers,
                        const char *url, bool knows_url)
{
    static const char text[] = "astbox: this is not in the snapshot\n";
    struct buf *out = &connection->client.out.buf;
    bool by_type = knows_url && headers->accept;
    store_client_note(&connection->proxy->store, NOTE_MISSED, "%s %s%s%s", headers->method, url,
                      by_type ? " as " : "", by_type ? headers->accept : "");
    begin_head(connection, 404);
    http_add_field(out, "Content-Type", "text/plain");
    http_add_length(out, strlen(text));
    buf_format(out, "\r\n%s", streq(headers->method, "HEAD") ? "" : text);
    enter_replay(connection);
}

/* Adds what is wanted of the next block, unless that block has been changed. */
static bool add_block(struct replay *replay, struct buf *out)
{
    uint64_t index = replay->next / BLOCK_BYTES;
    uint64_t start = index * BLOCK_BYTES;
    size_t length = replay->size - start < BLOCK_BYTES ? replay->size - start : BLOCK_BYTES;
    char *room = buf_reserve(out, length);
    uint8_t digest[SHA256_BYTES];
    if (replay->body < 0 || read_exactly_at(replay->body, room, length, start) < 0)
        return false;
    sha256_of(room, length, digest);
    if (memcmp(digest, replay->indexed->digests + index * SHA256_BYTES, SHA256_BYTES) != 0)
        return false;

    size_t wanted = (replay->end < start + length ? replay->end : start + length) - replay->next;
    if (replay->next > start)
        memmove(room, room + (replay->next - start), wanted);
    buf_resize(out, out->length + wanted);
    replay->next += wanted;
    return true;
}

/* LINE starts with what is damaged. Once a head has gone out, the body can only be cut short. */
static void fail_damaged(struct connection *connection, const char *line)
{
    store_client_note(&connection->proxy->store, NOTE_DAMAGED, "%.*s", (int)strcspn(line, "\t"),
                      line);
    connection_fail(connection, 502, "the snapshot is damaged; run 'astbox snapshot verify'");
}

static void answer_from(struct connection *connection, struct indexed_entry *indexed,
                        const struct entry *entry, const struct request_headers *headers)
{
    struct buf *out = &connection->client.out.buf;
    size_t start = out->length;
    struct answer answer = negotiate_answer(entry, headers);
    add_head(connection, entry, answer);
    if (answer.first < answer.end && streq(headers->method, "GET")) {
        int body = store_client_open_body(&connection->proxy->store, indexed, entry);
        connection->replay = (struct replay){indexed, body, entry->size, answer.first, answer.end};
        if (!add_block(&connection->replay, out)) {
            buf_resize(out, start);
            fail_damaged(connection, indexed->line);
            return;
        }
    }
    enter_replay(connection);
}

void replay_begin(struct connection *connection, const char *url)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct store_client *store = &connection->proxy->store;
    struct request_headers headers = headers_of(&connection->request);
    struct indexed_entry *candidates = NULL;
    size_t count = store_client_find(store, url, &candidates);
    struct indexed_entry *best = NULL;
    struct entry chosen;
    unsigned best_fit = 0;
    for (size_t i = 0; i < count; i++) {
        struct entry entry;
        unsigned fit =
            entry_parse(&pool, candidates[i].line, &entry) ? negotiate_fit(&entry, &headers) : 0;
        if (fit > best_fit) {
            best_fit = fit;
            best = &candidates[i];
            chosen = entry;
        }
    }
    if (store->list_is_damaged)
        fail_damaged(connection, "its manifest");
    else if (best)
        answer_from(connection, best, &chosen, &headers);
    else
        answer_miss(connection, &headers, url, count > 0);
}

bool replay_step(struct connection *connection)
{
    struct replay *replay = &connection->replay;
    if (replay->next == replay->end) {
        replay_free(replay);
        if (stays_open(connection))
            request_begin(connection);
        else
            connection_enter(connection, PHASE_CLOSING);
        return true;
    }
    if (stream_backlog(&connection->client) > 0)
        return false;
    if (connection->client.write_closed)
        connection_enter(connection, PHASE_CLOSED);
    else if (!add_block(replay, &connection->client.out.buf))
        fail_damaged(connection, replay->indexed->line);
    return true;
}
