#include "common/secret_text.h"

#include <ctype.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/policies.h"
#include "common/text.h"

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ALNUM UPPER "abcdefghijklmnopqrstuvwxyz"
#define WORD ALNUM "-_"
#define BASE64 WORD "+/="
#define KEY_BLOCK "-----BEGIN "

enum {
    MAX_SHAPES = 128,
    MAX_SECRET_BYTES = 400, /* a longer one is recognised by its start */
    MAX_KEY_NAME_BYTES = 24,
    LETTER_BITS = 0x1f, /* which are the same in either case */
    CHANGES_IN_A_RANDOM_WORD = 3,
};

struct shape {
    const char *prefix;
    size_t prefix_length;
    const char *alphabet;
    size_t least;
    bool may_be_longer;
    bool must_be_random;
};

/* Compiled from the policy, once. A pair of bytes can start a token if their bits meet. */
static struct {
    struct shape shapes[MAX_SHAPES];
    size_t count;
    uint64_t by_first[UCHAR_MAX + 1];
    uint64_t by_second[UCHAR_MAX + 1];
    bool ends_a_key_name[LETTER_BITS + 1][LETTER_BITS + 1]; /* by its last two letters */
} table;

static void add_pair(const char *prefix, size_t index)
{
    uint64_t bit = UINT64_C(2) << (index % 63);
    table.by_first[(unsigned char)prefix[0]] |= bit;
    table.by_second[(unsigned char)prefix[1]] |= bit;
}

static struct shape parse_shape(const char *line)
{
    const char *alphabet = strchr(line, ' ') + 1;
    return (struct shape){
        .prefix = line,
        .prefix_length = strcspn(line, " "),
        .alphabet = starts_with(alphabet, "upper")    ? UPPER
                    : starts_with(alphabet, "alnum")  ? ALNUM
                    : starts_with(alphabet, "base64") ? BASE64
                                                      : WORD,
        .least = strtoul(strrchr(line, ' '), NULL, 10),
        .may_be_longer = ends_with(line, "+"),
        .must_be_random = starts_with(alphabet, "random"),
    };
}

static void compile_table(void)
{
    policy_each(line, policy_token_shapes) {
        if (table.count == MAX_SHAPES)
            abort();
        add_pair(*line, table.count);
        table.shapes[table.count++] = parse_shape(*line);
    }
    add_pair(KEY_BLOCK, table.count);
    add_pair("eyJ", table.count + 1);
    /* The lowest bit is for what follows the name of a setting, or of a URL's scheme. */
    table.by_first[':'] = table.by_first['='] = table.by_first['>'] = 1;
    array_each(bits, table.by_second)
        *bits |= 1;
    policy_each(ending, policy_secret_keys) {
        const char *end = *ending + strlen(*ending);
        table.ends_a_key_name[end[-2] & LETTER_BITS][end[-1] & LETTER_BITS] = true;
    }
}

/* As strspn and strcspn, but these stop at MAX_SECRET_BYTES. */
static size_t span_of(const char *text, const char *alphabet)
{
    size_t length = 0;
    while (length < MAX_SECRET_BYTES && text[length] && strchr(alphabet, text[length]))
        length++;
    return length;
}

static size_t span_until(const char *text, const char *stops)
{
    size_t length = 0;
    while (length < MAX_SECRET_BYTES && (unsigned char)text[length] > ' ' &&
           !strchr(stops, text[length]))
        length++;
    return length;
}

/* How often it goes from a letter to a digit, or back. */
static int count_changes(const char *text, size_t length)
{
    int changes = 0;
    int before = 0;
    for (size_t i = 0; i < length; i++) {
        int class = isdigit((unsigned char)text[i]) ? 1 : isalpha((unsigned char)text[i]) ? 2 : 0;
        changes += class && before && class != before;
        before = class ? class : before;
    }
    return changes;
}

static bool is_random(const char *text, size_t length)
{
    return count_changes(text, length) >= CHANGES_IN_A_RANDOM_WORD;
}

/* In camel case, a capital comes with at least two small letters. */
static bool has_jumbled_case(const char *word, size_t length)
{
    int stray = 0;
    bool has_small = islower((unsigned char)*word);
    for (size_t i = 1; i < length; i++) {
        has_small |= islower((unsigned char)word[i]) != 0;
        bool starts_word = i + 2 < length && islower((unsigned char)word[i + 1]) &&
                           islower((unsigned char)word[i + 2]);
        stray += isupper((unsigned char)word[i]) && !starts_word;
    }
    return has_small && stray >= CHANGES_IN_A_RANDOM_WORD;
}

bool secret_could_be_token(const char *text)
{
    enum {
        LEAST_TOKEN = 10,
        LEAST_BY_LENGTH_ALONE = 28,
        UUID_BYTES = 36,
    };
    for (const char *at = text; *at;) {
        size_t length = span_of(at, ALNUM);
        if (length >= LEAST_BY_LENGTH_ALONE ||
            span_of(at, "0123456789abcdefABCDEF-") >= UUID_BYTES ||
            (length >= LEAST_TOKEN && (is_random(at, length) || has_jumbled_case(at, length))))
            return true;
        at += length ? length : 1;
    }
    return false;
}

/* Fills in FOUND, unless the text is a placeholder. */
static bool accept_secret(struct secret *found, enum secret_kind kind, const char *start,
                          size_t length)
{
    policy_each(word, policy_placeholders) {
        for (size_t i = 0, size = strlen(*word); i + size <= length; i++) {
            if (strncasecmp(start + i, *word, size) == 0)
                return false;
        }
    }
    *found = (struct secret){kind, start, length};
    return !starts_with(start + length, "...");
}

static bool match_token(const char *at, struct secret *found)
{
    for (const struct shape *shape = table.shapes; shape < table.shapes + table.count; shape++) {
        if (*at != *shape->prefix || strncmp(at, shape->prefix, shape->prefix_length) != 0)
            continue;
        const char *rest = at + shape->prefix_length;
        rest += starts_with(at, "Bearer ");
        size_t length = span_of(rest, shape->alphabet);
        if (length >= shape->least && (shape->may_be_longer || length == shape->least) &&
            (shape->may_be_longer || !isalnum((unsigned char)rest[length])) &&
            (!shape->must_be_random || is_random(rest, length)) &&
            accept_secret(found, SECRET_TOKEN, at, (size_t)(rest - at) + length))
            return true;
    }
    return false;
}

static bool match_web_token(const char *at, struct secret *found)
{
    enum {
        LEAST_SIGNATURE = 20
    };
    const char *claims = starts_with(at, "eyJ") ? at + span_of(at, WORD) : "";
    if (!starts_with(claims, ".eyJ"))
        return false;
    size_t length = span_of(++claims, WORD);
    return (length == MAX_SECRET_BYTES ||
            (claims[length] == '.' && span_of(claims + length + 1, WORD) >= LEAST_SIGNATURE)) &&
           accept_secret(found, SECRET_TOKEN, claims, length);
}

/* Returns where the next line starts if TEXT is at a line's end, written out or as an escape. */
static const char *next_line(const char *text)
{
    text += *text == '\r' ? 1 : starts_with(text, "\\r") ? 2 : 0;
    const char *line = *text == '\n' ? text + 1 : starts_with(text, "\\n") ? text + 2 : NULL;
    return line ? line + span_of(line, " \t") : NULL;
}

/* Source that reads or writes keys has the first line too, so the key itself must follow: on the
 * next line, or after headers and quotes if it is as long as a real key's lines are. */
static bool match_key_block(const char *at, struct secret *found)
{
    enum {
        LEAST_BODY = 12,
        LEAST_DISTANT_BODY = 60,
        MAX_HEADER_BYTES = 160,
    };
    if (!starts_with(at, KEY_BLOCK))
        return false;
    const char *label = at + strlen(KEY_BLOCK);
    size_t length = span_of(label, UPPER " ");
    if (!memmem(label, length, "PRIVATE KEY", strlen("PRIVATE KEY")) ||
        !starts_with(label + length, "-----"))
        return false;
    const char *rest = label + length + strlen("-----");
    const char *body = next_line(rest);
    length = body && *body != '-' ? span_of(body, BASE64) : 0;
    if (length >= LEAST_BODY && (next_line(body + length) || !body[length]))
        return accept_secret(found, SECRET_PRIVATE_KEY, body, length);
    for (body = rest; *body && body < rest + MAX_HEADER_BYTES; body += length + !length) {
        body += starts_with(body, "\\n") ? 2 : 0;
        length = span_of(body, ALNUM "+/");
        if (length >= LEAST_DISTANT_BODY)
            return accept_secret(found, SECRET_PRIVATE_KEY, body, length);
        if (!*body)
            break;
    }
    return false;
}

static bool is_computed(const char *value, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("{}()<>[]`|\\", value[i]))
            return true;
    }
    return strchr("$%", value[0]) && !is_random(value, length);
}

/* AUTHORITY is what follows "://". */
static bool match_login(const char *authority, struct secret *found)
{
    enum {
        LEAST_PASSWORD = 6,
        LEAST_TOKEN = 20,
    };
    const char *at = memrchr(authority, '@', span_until(authority, "/\"'"));
    if (!at)
        return false;
    const char *colon = memchr(authority, ':', (size_t)(at - authority));
    const char *start = colon && colon + 1 < at ? colon + 1 : authority;
    size_t length = (size_t)(at - start);
    if (is_computed(start, length))
        return false;
    if (start == authority)
        return length >= LEAST_TOKEN && is_random(start, length) &&
               accept_secret(found, SECRET_LOGIN, start, length);
    char password[MAX_SECRET_BYTES + 1] = "";
    memcpy(password, start, length);
    bool is_the_name = authority + length == colon && starts_with(authority, password);
    bool is_plain = is_the_name || text_matches(password, policy_plain_passwords);
    explicit_bzero(password, length);
    return length >= LEAST_PASSWORD && !is_plain &&
           accept_secret(found, SECRET_LOGIN, start, length);
}

/* Returns the line of the policy that the name before SEPARATOR ends with, or NULL. */
static const char *secret_key_before(const char *start, const char *separator)
{
    const char *at = separator;
    while (at > start && separator - at < MAX_KEY_NAME_BYTES && strchr(" \t\"'\\]", at[-1]))
        at--;
    if (at - start < 2 || !table.ends_a_key_name[at[-2] & LETTER_BITS][at[-1] & LETTER_BITS])
        return NULL;
    char letters[MAX_KEY_NAME_BYTES + 1] = "";
    char *name = letters + MAX_KEY_NAME_BYTES;
    for (const char *end = at; at > start && end - at < MAX_KEY_NAME_BYTES; at--) {
        if (isalnum((unsigned char)at[-1]))
            *--name = (char)tolower((unsigned char)at[-1]);
        else if (at[-1] != '-' && at[-1] != '_' && at[-1] != '.')
            break;
    }
    policy_each(ending, policy_secret_keys) {
        if (ends_with(name, *ending + (**ending == '!')))
            return **ending == '!' ? NULL : *ending;
    }
    return NULL;
}

static bool match_setting(const struct secret_search *search, const char *separator,
                          struct secret *found)
{
    enum {
        LEAST_PASSWORD = 8,
        LEAST_RANDOM = 12,
    };
    const char *key = secret_key_before(search->start, separator);
    if (!key)
        return false;
    const char *value = separator + 1;
    value += starts_with(separator, ":=") || starts_with(separator, "=>");
    value += span_of(value, " \t");
    value += starts_with(value, "\\\"") ? 2 : *value == '"' || *value == '\'';
    size_t length = span_until(value, "\"',;&<\\");
    if (length < LEAST_PASSWORD || strchr("/.~@^=:*", *value) || is_computed(value, length) ||
        memchr(value, ':', length))
        return false;
    bool is_password =
        search->is_settings && starts_with(key, "pass") && count_changes(value, length) > 0;
    return (is_password || (length >= LEAST_RANDOM && is_random(value, length))) &&
           accept_secret(found, SECRET_SETTING, value, length);
}

static bool starts_a_word(const char *start, const char *at)
{
    return at == start || !isalnum((unsigned char)at[-1]) || (at - start >= 2 && at[-2] == '\\');
}

static bool match_at(const struct secret_search *search, const char *at, struct secret *found)
{
    if (starts_with(at, "://"))
        return match_login(at + strlen("://"), found);
    if (*at == ':' || *at == '=' || *at == '>')
        return match_setting(search, at, found);
    if (*at == '-')
        return match_key_block(at, found);
    return starts_a_word(search->start, at) &&
           (match_token(at, found) || match_web_token(at, found));
}

bool secret_next(struct secret_search *search, struct secret *found)
{
    static pthread_once_t compiled = PTHREAD_ONCE_INIT;
    (void)pthread_once(&compiled, compile_table);
    for (const char *at = search->next; at < search->end; at++) {
        if ((table.by_first[(unsigned char)at[0]] & table.by_second[(unsigned char)at[1]]) &&
            match_at(search, at, found)) {
            search->next = found->start + found->length;
            return true;
        }
    }
    return false;
}

const char *secret_kind_reason(enum secret_kind kind)
{
    static const char *const reasons[SECRET_KIND_COUNT] = {
        [SECRET_NONE] = "it holds no known secret",
        [SECRET_NAME] = "it has the name of a secret",
        [SECRET_PRIVATE_KEY] = "it holds a private key",
        [SECRET_TOKEN] = "it holds a token",
        [SECRET_LOGIN] = "it holds a login",
        [SECRET_SETTING] = "it sets a password or a key",
    };
    return reasons[kind];
}
