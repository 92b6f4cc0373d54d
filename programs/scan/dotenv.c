/* Shells and the dotenv libraries disagree on many a line. Where they do, this skips the most. */
#include "programs/scan/dotenv.h"

#include <ctype.h>

#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"
#include "programs/scan/harmless.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define QUOTES "\"'`"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define KEY_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

struct entry {
    bool is_exported;
    const char *key;   /* NULL if the line sets nothing */
    const char *value; /* as it is written, with its quotes */
};

static const char *line_end(const char *at)
{
    return at + strcspn(at, LINE_ENDS);
}

static const char *next_line(const char *at)
{
    at = line_end(at);
    return at + (starts_with(at, "\r\n") ? 2 : *at != '\0');
}

/* AT is an opening quote. A shell ends 'a\' there, and python-dotenv does not; so a backslash
 * counts if the line has another such quote. Without a closing one, the rest of the file is
 * taken. */
static const char *skip_quoted(const char *at)
{
    char quote = *at;
    for (at++; *at && *at != quote; at++) {
        bool may_escape = *at == '\\' && at[1];
        if (may_escape &&
            (quote == '"' || at[1] != quote || at[2 + strcspn(at + 2, "'`\r\n")] == quote))
            at++;
    }
    return at + (*at != '\0');
}

/* Returns where the value at START ends, before any comment. An apostrophe within a bare word opens
 * nothing, as only a shell takes it to. */
static const char *skip_value(const char *start)
{
    const char *at = start;
    bool is_shell = *at && strchr(QUOTES "(", *at);
    for (int open = 0; *at && (open > 0 || !strchr(LINE_ENDS, *at));) {
        is_shell |= starts_with(at, "$(") || starts_with(at, "$'");
        if (open == 0 && *at == '#' && strchr(BLANKS, at[-1]))
            break;
        open += is_shell ? (*at == '(') - (*at == ')' && open > 0) : 0;
        if (is_shell && strchr(QUOTES, *at))
            at = skip_quoted(at);
        else if (*at == '\\' && at[1])
            at += starts_with(at, "\\\r\n") ? 3 : 2;
        else
            at++;
    }
    while (at > start && strchr(BLANKS, at[-1]))
        at--;
    return at;
}

/* A here-document, or a key's block that was pasted without quotes, goes on after the text of LINE.
 * Returns what its last line starts with, or NULL. */
static const char *block_end_for(struct pool *pool, const char *line)
{
    const char *begin = strstr(line, "-----BEGIN");
    const char *word = strstr(line, "<<");
    if (begin && !strstr(begin, "-----END"))
        return "-----END";
    if (!word)
        return NULL;
    word += strspn(word, "<-" BLANKS QUOTES);
    const char *name = pool_copy_n(pool, word, strspn(word, KEY_LETTERS));
    /* Not a password with "<<" in it, as in "a<<b!". */
    bool is_last_word = strchr(BLANKS QUOTES, word[strlen(name)]);
    return isupper((unsigned char)*name) && is_last_word && !strchr(line, '\n') ? name : NULL;
}

static const char *skip_block(const char *at, const char *last)
{
    while (*at && !starts_with(at + strspn(at, BLANKS), last))
        at = next_line(at);
    return next_line(at);
}

/* Reads the line at AT, with all that its value goes on over. Returns the next. */
static const char *read_entry(struct pool *pool, const char *at, struct entry *entry)
{
    const char *start = at += strspn(at, BLANKS);
    if (*at == '#')
        return next_line(at);
    entry->is_exported = starts_with(at, "export ") || starts_with(at, "export\t");
    at += entry->is_exported ? strlen("export") + strspn(at + strlen("export"), BLANKS) : 0;
    size_t length = strspn(at, KEY_LETTERS);
    const char *sign = at + length + strspn(at + length, BLANKS);
    bool is_assignment = length > 0 && *sign == '=';
    /* A line such as `declare -x A="`, or YAML's `A: "`, can open a quote too. */
    const char *value = is_assignment ? sign : at + strcspn(at, "=:" LINE_ENDS);
    const char *end = value;
    if (*value == '=' || *value == ':') {
        value += 1 + strspn(value + 1, BLANKS);
        end = skip_value(value);
    }
    if (is_assignment) {
        entry->key = pool_copy_n(pool, at, length);
        entry->value = pool_copy_n(pool, value, (size_t)(end - value));
    }
    bool is_quoted = *value && strchr(QUOTES, *value);
    const char *last =
        is_quoted ? NULL : block_end_for(pool, pool_copy_n(pool, start, (size_t)(end - start)));
    return last ? skip_block(next_line(end), last) : next_line(end);
}

static bool is_harmless(struct pool *pool, const struct entry *entry)
{
    const char *value = entry->value;
    size_t length = strlen(value);
    if (length >= 2 && strchr("\"'", *value) && value[length - 1] == *value)
        value = pool_copy_n(pool, value + 1, length - 2);
    return harmless_value(entry->key, value);
}

static bool would_break_programs(const char *key)
{
    const char *const *lists[] = {policy_dotenv_omitted_keys, policy_passed_variables,
                                  policy_mirror_variables, policy_plain_variables,
                                  policy_certificate_variables};
    array_each(list, lists) {
        if (text_matches(key, *list))
            return true;
    }
    return false;
}

/* Returns NULL if the key is to be left out. */
static const char *shown_value(struct pool *pool, const struct entry *entry, const strings *fixed)
{
    const char *own = fixed->count > 0 ? environment_get(fixed->items, entry->key) : NULL;
    if (own)
        return own[strspn(own, KEY_LETTERS ":/,")] ? NULL : own;
    if (is_harmless(pool, entry))
        return entry->value;
    if (would_break_programs(entry->key))
        return NULL;
    char *placeholder = pool_format(pool, SECRET_PLACEHOLDER_PREFIX "%s", entry->key);
    for (char *at = placeholder; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '-');
    return placeholder;
}

void dotenv_redact(const char *text, const strings *fixed, struct buf *out)
{
    text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (int keys = 0; *text && keys < DOTENV_MAX_KEYS;) {
        SCOPED(pool_free) struct pool pool = {0};
        struct entry entry = {0};
        text = read_entry(&pool, text, &entry);
        if (!entry.key || !harmless_key(entry.key, entry.value))
            continue;
        const char *value = shown_value(&pool, &entry, fixed);
        if (value)
            buf_format(out, "%s%s=%s\n", entry.is_exported ? "export " : "", entry.key, value);
        keys++;
    }
}
