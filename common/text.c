#include "common/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

/* Returns the length of the UTF-8 sequence at TEXT, or 0 if it is malformed. */
static size_t decode(const unsigned char *text, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    *point &= 0xffU >> (length + 1);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

static bool steers_the_display(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    /* The joiners stay, as emoji and several scripts need them. */
    bool is_invisible = point == 0x200b || (point >= 0x2060 && point <= 0x2064) ||
                        (point >= 0xe0000 && point <= 0xe01ef);
    return control || reorders || is_invisible;
}

static void copy_text(struct buf *out, const char *text, bool for_display)
{
    const unsigned char *next = (const unsigned char *)text;
    while (*next) {
        uint32_t point = 0;
        size_t length = decode(next, &point);
        if (length == 0 || (for_display && steers_the_display(point))) {
            buf_format(out, "\\x%02x", *next++);
        } else {
            buf_add_n(out, next, length);
            next += length;
        }
    }
}

void text_escape(struct buf *out, const char *text)
{
    copy_text(out, text, true);
}

void text_repair(struct buf *out, const char *text)
{
    copy_text(out, text, false);
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Levenshtein distance over the first LONGEST bytes of each word. */
static size_t edit_distance(const char *from, const char *to)
{
    enum {
        LONGEST = 64
    };
    size_t row[LONGEST + 1];
    size_t width = strnlen(to, LONGEST);
    for (size_t j = 0; j <= LONGEST; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST && from[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)from[i]) != to[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
    for (const char *const *each = candidates; *each; each++) {
        if (streq(word, *each))
            return *each;
    }
    const char *nearest = candidates[0];
    for (; *candidates; candidates++) {
        if (edit_distance(word, *candidates) < edit_distance(word, nearest))
            nearest = *candidates;
    }
    return nearest;
}

const char *text_after_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return starts_with(text, mark) ? text + strlen(mark) : text;
}

strings text_split(struct pool *pool, const char *text, const char *separators)
{
    strings pieces = {0};
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        list_add(pool, pieces, pool_copy_n(pool, text, length));
        text += length;
    }
    return pieces;
}

/* Every name in a workspace meets every pattern, so most pairs are told apart without fnmatch. */
static bool matches_one(const char *text, size_t text_length, const char *pattern)
{
    int first = (unsigned char)pattern[0];
    if (!strchr("*?[\\", first) && tolower(first) != tolower((unsigned char)text[0]))
        return false;
    int last = (unsigned char)pattern[strlen(pattern) - 1];
    if (text_length > 0 && !strchr("*?]", last) &&
        tolower(last) != tolower((unsigned char)text[text_length - 1]))
        return false;
    return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

bool text_matches(const char *text, const char *const *patterns)
{
    size_t length = strlen(text);
    for (; *patterns; patterns++) {
        bool negated = **patterns == '!';
        if (matches_one(text, length, *patterns + negated))
            return !negated;
    }
    return false;
}

const char *environment_get(const char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; *environment; environment++) {
        if (starts_with(*environment, name) && (*environment)[length] == '=')
            return (*environment)[length + 1] ? *environment + length + 1 : NULL;
    }
    return NULL;
}

void text_quote(struct buf *raw, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+=.,:/@%";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    buf_add(raw, quote);
    for (; *word; word++) {
        if (*word == '\'')
            buf_add(raw, "'\\'");
        buf_add_char(raw, *word);
    }
    buf_add(raw, quote);
}
