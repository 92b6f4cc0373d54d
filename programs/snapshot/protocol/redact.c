#include "programs/snapshot/protocol/redact.h"

#include "common/encoding.h"
#include "common/secret.h"
#include "common/text.h"
#include "programs/snapshot/protocol/sha256.h"

#define REDACTED "redacted-"

enum {
    REDACTED_DIGITS = 16
};

static bool is_secret(struct pool *pool, const char *name, const char *value)
{
    static const char *const names[] = {"sig", "*signature", "key",    "auth",
                                        "jwt", "*-key",      "*hmac*", NULL};
    if (!*value ||
        (starts_with(value, REDACTED) && strlen(value) == strlen(REDACTED) + REDACTED_DIGITS))
        return false;
    return text_matches(name, names) || secret_in_variable(pool_format(pool, "%s=%s", name, value));
}

/* TEXT follows a '?' or '&'. Returns how much of it was used. */
static size_t add_parameter(struct buf *out, const char *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    size_t length = strcspn(text, "&#>\" ");
    const char *equals = memchr(text, '=', length);
    if (!equals)
        return 0;
    const char *name = pool_copy_n(&pool, text, (size_t)(equals - text));
    const char *value =
        decode_percent(&pool, pool_copy_n(&pool, equals + 1, length - strlen(name) - 1));
    if (!is_secret(&pool, name, value))
        return 0;
    buf_format(out, "%s=" REDACTED "%.*s", name, REDACTED_DIGITS,
               sha256_text_of(value, strlen(value)).text);
    return length;
}

static const char *redact_once(struct pool *pool, const char *text)
{
    SCOPED(buf_free) struct buf out = {0};
    while (*text) {
        char letter = *text++;
        buf_add_char(&out, letter);
        if (letter == '?' || letter == '&') {
            text += add_parameter(&out, text);
        } else if (letter == '/' && ends_with(out.data, "://")) {
            struct url url;
            url_split_authority(text, "?#&>\" ", &url);
            text = url.host;
        }
    }
    return pool_copy(pool, buf_text(&out));
}

/* What is left can look like a secret in its turn. A client that follows a stored redirect must
 * still ask for the stored URL, so this goes on until nothing changes. */
const char *url_redact(struct pool *pool, const char *text)
{
    const char *redacted = redact_once(pool, text);
    while (!streq(redacted, text)) {
        text = redacted;
        redacted = redact_once(pool, text);
    }
    return redacted;
}

/* Clients differ in what they escape, and in which letter case. */
static void add_in_one_spelling(struct buf *out, const char *text)
{
    for (; *text; text++) {
        int escaped = *text == '%' ? decode_hex(text + 1, 2) : -1;
        int byte = escaped < 0 ? (unsigned char)*text : escaped;
        text += escaped < 0 ? 0 : 2;
        if (is_unreserved(byte) || (escaped < 0 && byte > ' ' && byte <= '~'))
            buf_add_char(out, (char)byte);
        else
            buf_format(out, "%%%02X", (unsigned)byte);
    }
}

const char *url_of_request(struct pool *pool, bool tls, struct destination to, const char *path,
                           const char *query)
{
    SCOPED(buf_free) struct buf url = {0};
    buf_add(&url, url_format(pool, (struct http_url){tls, to, ""}, false));
    add_in_one_spelling(&url, path);
    add_in_one_spelling(&url, query);
    return url_redact(pool, url.data);
}
