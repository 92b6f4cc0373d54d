#include "programs/proxy/target.h"

#include <fnmatch.h>

#include "common/encoding.h"
#include "common/text.h"

static bool is_dots(const char *segment)
{
    return streq(segment, ".") || streq(segment, "..");
}

static const char *find_ambiguity(struct pool *pool, const char *raw)
{
    if (strlen(raw) > MAX_PATH_BYTES)
        return "the path is over 8 KiB";
    for (const char *at = raw; *at; at++) {
        int byte = *at == '%' ? decode_hex(at + 1, 2) : (unsigned char)*at;
        if (byte < 0)
            return "the path has a malformed escape";
        if (byte < ' ' || byte == 0x7f || byte == '\\')
            return "the path has a control character or a backslash";
    }
    const char *decoded = decode_percent(pool, raw);
    if (strstr(decoded, "%00") || !streq(decoded, decode_percent(pool, decoded)))
        return "the path is encoded twice";
    SCOPED(buf_free) struct buf repaired = {0};
    text_repair(&repaired, decoded);
    return streq(buf_text(&repaired), decoded) ? NULL : "the path is not UTF-8";
}

static void add_canonical(struct buf *text, const char *segment)
{
    buf_add(text, "/");
    for (; *segment; segment++) {
        int byte = *segment == '%' ? decode_hex(segment + 1, 2) : -1;
        bool needless = is_unreserved(byte);
        buf_add_char(text, (char)(needless ? byte : *segment));
        segment += needless ? 2 : 0;
    }
}

static strings read_as(struct pool *pool, const strings *strict, unsigned reading)
{
    strings segments = {0};
    list_each(segment, *strict) {
        size_t length = strcspn(*segment, reading & READING_CUT_SHORT ? "?#" : "");
        strings parts = text_split(pool, pool_copy_n(pool, *segment, length),
                                   reading & READING_SLASHES ? "/" : "");
        list_each(part, parts) {
            size_t kept = strcspn(*part, reading & READING_NO_PARAMETERS ? ";" : "");
            if (kept > 0)
                list_add(pool, segments, pool_copy_n(pool, *part, kept));
        }
        if ((*segment)[length])
            break;
    }
    return segments;
}

static unsigned find_quirks(const char *decoded)
{
    return (strchr(decoded, '/') ? READING_SLASHES : 0) |
           (strchr(decoded, ';') ? READING_NO_PARAMETERS : 0) |
           (strpbrk(decoded, "?#") ? READING_CUT_SHORT : 0);
}

static bool hides_dots(struct pool *pool, const char *decoded)
{
    strings parts = text_split(pool, decoded, "/");
    list_each(part, parts) {
        if (is_dots(pool_copy_n(pool, *part, strcspn(*part, ";?#"))))
            return true;
    }
    return false;
}

const char *target_normalise(struct pool *pool, const char *raw, struct request_path *path)
{
    const char *ambiguity = find_ambiguity(pool, raw);
    if (ambiguity)
        return ambiguity;
    strings kept = text_split(pool, raw, "/");
    size_t count = 0;
    list_each(segment, kept) {
        if (!is_dots(*segment))
            kept.items[count++] = *segment;
        else if (streq(*segment, "..") && count-- == 0)
            return "the path climbs above the root";
    }
    kept.count = count;

    SCOPED(buf_free) struct buf text = {0};
    *path = (struct request_path){.quirks = READING_ANY_CASE};
    list_each(segment, kept) {
        const char *decoded = decode_percent(pool, *segment);
        add_canonical(&text, *segment);
        list_add(pool, path->segments[READING_STRICT], decoded);
        path->quirks |= find_quirks(decoded);
        if (hides_dots(pool, decoded))
            return "the path has a dot segment in disguise";
    }
    for (unsigned reading = 1; reading < READINGS; reading++) {
        unsigned effective = reading & path->quirks & ~(unsigned)READING_ANY_CASE;
        path->segments[reading] = effective == reading
                                      ? read_as(pool, &path->segments[READING_STRICT], reading)
                                      : path->segments[effective];
    }
    if (count == 0 || ends_with(raw, "/") || ends_with(raw, "/.") || ends_with(raw, "/.."))
        buf_add(&text, "/");
    path->text = pool_copy(pool, buf_text(&text));
    return NULL;
}

/* Copies the next segment of *PATTERN to PART, which is empty at the end, and moves past it. */
static void next_part(const char **pattern, struct buf *part)
{
    *pattern += strspn(*pattern, "/");
    size_t length = strcspn(*pattern, "/");
    buf_resize(part, 0);
    buf_add_n(part, *pattern, length);
    *pattern += length;
}

/* Only the latest "**" is ever retried, so no path makes this slower than quadratic. */
bool target_matches(const char *pattern, const strings *segments, unsigned reading)
{
    SCOPED(buf_free) struct buf part = {0};
    int flags = FNM_NOESCAPE | (reading & READING_ANY_CASE ? FNM_CASEFOLD : 0);
    const char *retry_pattern = NULL;
    size_t retry_index = 0;
    for (size_t index = 0;;) {
        next_part(&pattern, &part);
        if (streq(part.data, "**")) {
            retry_pattern = pattern;
            retry_index = index;
        } else if (index == segments->count) {
            return part.length == 0;
        } else if (part.length > 0 && fnmatch(part.data, segments->items[index], flags) == 0) {
            index++;
        } else if (retry_pattern) {
            pattern = retry_pattern;
            index = ++retry_index;
        } else {
            return false;
        }
    }
}

const char *target_drop_parameters(struct pool *pool, const char *query, const strings *names)
{
    if (names->count == 0 || query[0] == '\0')
        return query;
    SCOPED(buf_free) struct buf kept = {0};
    strings parameters = text_split(pool, query + 1, "&");
    list_each(parameter, parameters) {
        const char *name =
            decode_percent(pool, pool_copy_n(pool, *parameter, strcspn(*parameter, "=")));
        /* Google's APIs take "$key" for "key". */
        if (!strings_contain(names, name + (name[0] == '$')))
            buf_format(&kept, "%c%s", kept.length ? '&' : '?', *parameter);
    }
    return pool_copy(pool, buf_text(&kept));
}
