/* Sends astbox-snapshot a copy of each response that a replay could use, with no credential in it.
 */
#include <ctype.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <strings.h>

#include "common/text.h"
#include "programs/proxy/proxy.h"

_Static_assert((int)MAX_CONNECTIONS <= (int)MAX_OPEN_RECORDINGS, "each connection may need an id");

static void watch_for(struct recording *recording, const char *secret)
{
    if (strlen(secret) >= MIN_SECRET_BYTES && strlen(secret) <= MAX_SECRET_BYTES)
        needles_add(&recording->pool, &recording->logins, secret);
}

/* A registry may repeat a login that the workload sent it, as in the links of an index. */
static void watch_for_login(struct recording *recording, const char *value)
{
    const char *blank = strrchr(value, ' ');
    const char *token = blank ? blank + 1 : value;
    watch_for(recording, token);
    char *decoded = pool_alloc(&recording->pool, strlen(token) + 1);
    if (strncasecmp(value, "Basic ", strlen("Basic ")) != 0 ||
        EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)token, (int)strlen(token)) < 0)
        return;
    char *colon = strchr(decoded, ':');
    if (colon && !colon[1]) /* a token in the user's place */
        *colon = '\0';
    watch_for(recording, colon && *colon ? colon + 1 : decoded);
}

void recording_begin(struct connection *connection, const char *url)
{
    static const char *const logins[] = {"authorization", "x-api-key",       "api-key",
                                         "private-token", "x-jfrog-art-api", NULL};
    struct recording *recording = &connection->recording;
    recording->url = pool_copy(&recording->pool, url);
    list_each(field, connection->request.fields) {
        if (!connection->credential && http_name_among(field->name, logins))
            watch_for_login(recording, field->value);
    }
}

bool recording_withholds(const struct connection *connection, const char *name)
{
    /* "Not modified" is of no use to a cold cache, and any client can take an uncompressed body. */
    static const char *const withheld[] = {"if-none-match", "if-modified-since", "if-range",
                                           "accept-encoding", NULL};
    return connection->recording.url &&
           (http_name_among(name, withheld) ||
            (http_name_is(name, "range") && http_find(&connection->request, "if-range", NULL)));
}

/* Empty if TEXT cannot be stored. */
static char *fit_to_store(struct connection *connection, const char *text)
{
    struct recording *recording = &connection->recording;
    char *copy = pool_copy(&recording->pool,
                           text && is_printable(text) ? url_redact(&recording->pool, text) : "");
    needles_mask(&recording->logins, (struct span){copy, strlen(copy)});
    if (connection->credential)
        needles_mask(&connection->credential->needles, (struct span){copy, strlen(copy)});
    return copy;
}

static strings kept_fields(struct connection *connection)
{
    struct pool *pool = &connection->recording.pool;
    const struct http_message *response = &connection->response;
    strings fields = {0};
    list_each(field, response->fields) {
        char *name = pool_copy(pool, field->name);
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        bool is_undone = streq(name, "content-encoding") &&
                         (connection->inflater.zlib || !connection->recording.keeps_body);
        const char *value =
            entry_keeps_field(name) && !is_undone ? fit_to_store(connection, field->value) : "";
        if (*value)
            list_add(pool, fields, pool_format(pool, "%s: %s", name, value));
    }
    if (connection->request.parser.method == HTTP_HEAD && response->has_length &&
        response->length <= INT64_MAX)
        list_add(pool, fields, pool_format(pool, "content-length: %" PRIu64, response->length));
    return fields;
}

static void forget(struct connection *connection)
{
    struct recording *recording = &connection->recording;
    if (recording->is_open)
        connection->proxy->store.ids_in_use[recording->id] = false;
    scrubber_free(&recording->scrubber);
    pool_free(&recording->pool);
    *recording = (struct recording){0};
}

static void skip(struct connection *connection, const char *why)
{
    store_client_note(&connection->proxy->store, NOTE_SKIPPED, "%.900s: %s",
                      fit_to_store(connection, connection->recording.url), why);
    forget(connection);
}

/* Other statuses depend on the moment or on the login, and not on the URL. */
static bool is_cacheable(unsigned status)
{
    return (status < 400 && status != 304) || status == 403 || status == 404 || status == 405 ||
           status == 406 || status == 410;
}

static bool is_text(const struct entry *entry)
{
    static const char *const types[] = {"text/*", "*json*", "*xml*", "*html*", NULL};
    const char *type = entry_field(entry, "content-type");
    return !type || text_matches(type, types);
}

static bool is_compressed(const struct entry *entry)
{
    const char *coding = entry_field(entry, "content-encoding");
    return coding && strcasecmp(coding, "identity") != 0;
}

void recording_take_head(struct connection *connection)
{
    struct recording *recording = &connection->recording;
    struct store_client *store = &connection->proxy->store;
    const struct http_message *request = &connection->request;
    unsigned status = connection->response.parser.status_code;
    if (!recording->url)
        return;
    if (!is_cacheable(status)) {
        skip(connection, pool_format(&recording->pool, "the answer was %u", status));
        return;
    }
    recording->keeps_body = status / 100 != 3; /* a redirect's only repeats where it leads */
    struct entry entry = {
        .url = fit_to_store(connection, recording->url),
        .method = llhttp_method_name(request->parser.method),
        .accept = fit_to_store(connection, http_find(request, "accept", NULL)),
        .range = status == 206 ? fit_to_store(connection, http_find(request, "range", NULL)) : "",
        .status = status,
        .sha256 = "",
        .blocks = "",
        .fields = kept_fields(connection),
    };
    SCOPED(buf_free) struct buf line = {0};
    entry_format(&line, &entry);
    if (line.length > MAX_ENTRY_BYTES - 4 * SHA256_DIGITS) {
        skip(connection, "its URL and headers are over 32 KiB");
        return;
    }
    /* In a package, the same bytes would be chance, and masking them would break it. */
    if (recording->logins.spellings.count > 0 && is_text(&entry))
        recording->scrubber.needles = &recording->logins;
    if (recording->scrubber.needles && is_compressed(&entry)) {
        skip(connection, "it is compressed, and may repeat the login; give that login a route");
        return;
    }
    while (store->ids_in_use[recording->id])
        recording->id++;
    store->ids_in_use[recording->id] = recording->is_open = true;
    store_client_send(store, STORE_BEGIN, recording->id, line.data, line.length);
}

static void send_pieces(struct connection *connection, const char *bytes, size_t length)
{
    for (size_t sent = 0; sent < length; sent += MAX_PIECE_BYTES)
        store_client_send(&connection->proxy->store, STORE_PIECE, connection->recording.id,
                          bytes + sent,
                          length - sent < MAX_PIECE_BYTES ? length - sent : MAX_PIECE_BYTES);
}

void recording_add(struct connection *connection, const struct buf *body, size_t start)
{
    struct recording *recording = &connection->recording;
    if (!recording->is_open || !recording->keeps_body || body->length == start)
        return;
    struct span piece = {body->data + start, body->length - start};
    SCOPED(buf_free) struct buf scrubbed = {0};
    if (recording->scrubber.needles) {
        scrubber_pass(&recording->scrubber, piece, &scrubbed);
        piece = (struct span){scrubbed.data, scrubbed.length};
    }
    send_pieces(connection, piece.bytes, piece.length);
}

void recording_end(struct connection *connection)
{
    struct recording *recording = &connection->recording;
    SCOPED(buf_free) struct buf rest = {0};
    if (!recording->is_open)
        return;
    scrubber_finish(&recording->scrubber, &rest);
    send_pieces(connection, rest.data, rest.length);
    store_client_send(&connection->proxy->store, STORE_END, recording->id, NULL, 0);
    forget(connection);
}

void recording_abandon(struct connection *connection)
{
    struct recording *recording = &connection->recording;
    if (recording->is_open) {
        store_client_send(&connection->proxy->store, STORE_CANCEL, recording->id, NULL, 0);
        skip(connection, "the download was cut short");
    } else if (recording->url && connection->response.problem) {
        skip(connection, connection->response.problem);
    } else if (recording->url) {
        forget(connection); /* if it was refused or could not connect, the broker says so */
    }
}
