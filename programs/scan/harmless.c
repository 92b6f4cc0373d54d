#include "programs/scan/harmless.h"

#include <ctype.h>

#include "common/buf.h"
#include "common/policies.h"
#include "common/secret.h"
#include "common/secret_text.h"
#include "common/text.h"
#include "common/url.h"

#define DIGITS "0123456789"
#define SMALL "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_KEY_BYTES = 128,
    MAX_VALUE_BYTES = 512,
    MAX_WORD_BYTES = 12,
    MAX_WORDS_IN_A_PATH = 5,
    MAX_NUMBER_BYTES = 10,
};

static bool has_only(const char *text, const char *letters)
{
    return !text[strspn(text, letters)];
}

/* The last line of some base64 or base32 is a word and its padding, and a stray password may have
 * an equals sign anywhere. */
bool harmless_key(const char *key, const char *value)
{
    bool is_mixed = strpbrk(key, SMALL) && strpbrk(key, CAPITALS);
    bool has_digits = strpbrk(key, DIGITS);
    bool has_parts = strpbrk(key, "_.");
    if (strlen(key) > MAX_KEY_BYTES || !(isalpha((unsigned char)*key) || *key == '_') ||
        *value == '=' || secret_could_be_token(key) || secret_in_value(key))
        return false;
    if (!*value)
        return !is_mixed && (has_parts || !has_digits);
    return has_parts || !(is_mixed && has_digits);
}

/* db.maxPool becomes _DB_MAX_POOL_. */
static const char *words_of(struct pool *pool, const char *key)
{
    SCOPED(buf_free) struct buf words = {0};
    buf_add_char(&words, '_');
    for (const char *at = key; *at; at++) {
        if (at > key && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
            buf_add_char(&words, '_');
        buf_add_char(&words,
                     (char)(isalpha((unsigned char)*at) ? toupper((unsigned char)*at) : '_'));
    }
    /* So that PORT_2 is a port, and PIN2 a PIN. */
    while (words.length > 1 && words.data[words.length - 1] == '_')
        buf_resize(&words, words.length - 1);
    return pool_format(pool, "%s_", words.data);
}

/* ${NAME}, which stands for whatever the mask gives that key. */
static bool is_reference(struct pool *pool, const char *text)
{
    if (!starts_with(text, "${") || !ends_with(text, "}"))
        return false;
    const char *name = pool_copy_n(pool, text + strlen("${"), strlen(text) - strlen("${}"));
    return has_only(name, CAPITALS DIGITS "_") && harmless_key(name, "");
}

static bool is_port(struct pool *pool, const char *text)
{
    return port_parse(text, &(uint16_t){0}) || is_reference(pool, text);
}

static bool is_number(const char *text)
{
    static const char *const units[] = {"[smhd]", "ms", "[kmg]", "[kmg]b", "[kmg]ib", NULL};
    size_t length = strspn(text, DIGITS ".");
    const char *unit = text + length;
    return isdigit((unsigned char)*text) && length <= MAX_NUMBER_BYTES &&
           (!*unit || text_matches(unit, units));
}

static bool is_loopback(const char *host)
{
    return text_matches(host, policy_dotenv_loopback_hosts) ||
           host_is_loopback(host, &(uint32_t){0});
}

/* A few short words, as in /api/v1 or /shop_dev, none of which says that a secret follows. */
static bool is_plain_path(struct pool *pool, const char *path)
{
    strings words = text_split(pool, path, "/_-");
    list_each(word, words) {
        const char *number = *word + strspn(*word, SMALL);
        if (strlen(*word) > MAX_WORD_BYTES || !has_only(number, DIGITS) ||
            strlen(number) > 1 + (number == *word) ||
            (!streq(*word, "auth") &&
             text_matches(words_of(pool, *word), policy_dotenv_secret_keys)))
            return false;
    }
    return words.count <= MAX_WORDS_IN_A_PATH;
}

/* [SCHEME://]HOST[:PORT][/PATH], with no login and no query. */
static bool is_loopback_url(struct pool *pool, const char *text)
{
    size_t scheme = strspn(text, SMALL DIGITS "+");
    if (starts_with(text + scheme, "://") &&
        !secret_could_be_token(pool_copy_n(pool, text, scheme)))
        text += scheme + strlen("://");
    char *host = pool_copy_n(pool, text, strcspn(text, "/"));
    const char *path = text + strlen(host);
    char *colon = is_loopback(host) ? NULL : strrchr(host, ':');
    if (colon)
        *colon = '\0';
    return is_loopback(host) && (!colon || is_port(pool, colon + 1)) && is_plain_path(pool, path);
}

/* As in a list of origins. */
static bool are_loopback_urls(struct pool *pool, const char *text)
{
    strings urls = text_split(pool, text, ",");
    list_each(url, urls) {
        if (!is_loopback_url(pool, *url))
            return false;
    }
    return urls.count > 0;
}

bool harmless_value(const char *key, const char *value)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *words = words_of(&pool, key);
    if (!*value)
        return true;
    if (strlen(value) > MAX_VALUE_BYTES || text_matches(words, policy_dotenv_secret_keys))
        return false;
    return text_matches(value, policy_dotenv_words) || is_reference(&pool, value) ||
           (text_matches(words, policy_dotenv_port_keys) && is_port(&pool, value)) ||
           (text_matches(words, policy_dotenv_number_keys) && is_number(value)) ||
           are_loopback_urls(&pool, value);
}
