#include "programs/proxy/scrub.h"

#include "common/encoding.h"

enum {
    MASK = '*',
    LONGEST_OPENING = 3,
    BYTES_PER_OPENING_BYTE = 8, /* a short secret has less to spare */
};

enum notation {
    BACKSLASH,
    PERCENT_UPPER,
    PERCENT_LOWER,
    UNICODE_UPPER,
    UNICODE_LOWER,
    ENTITY,
};

#define URL_RESERVED " !\"#$%&'()*+,:;<=>?@[\\]^`{|}"

static void add_spelling(struct pool *pool, struct needles *needles, const char *text)
{
    strings *all = &needles->spellings;
    if (strings_contain(all, text))
        return;
    text = pool_copy(pool, text);
    list_add(pool, *all, text);
    for (size_t i = all->count - 1; i > 0 && strlen(all->items[i - 1]) < strlen(text); i--) {
        all->items[i] = all->items[i - 1];
        all->items[i - 1] = text;
    }
    for (; *text; text++)
        needles->may_contain[(unsigned char)*text] = true;
}

static void add_escaped(struct buf *out, enum notation notation, char letter)
{
    bool is_unicode = notation == UNICODE_UPPER || notation == UNICODE_LOWER;
    if (notation == BACKSLASH || (is_unicode && strchr("\"\\", letter)))
        buf_format(out, "\\%c", letter);
    else if (is_unicode)
        buf_format(out, notation == UNICODE_UPPER ? "\\u%04X" : "\\u%04x", (unsigned)letter);
    else if (notation == ENTITY)
        buf_format(out, "&%s;",
                   letter == '&'   ? "amp"
                   : letter == '<' ? "lt"
                   : letter == '>' ? "gt"
                                   : "quot");
    else
        buf_format(out, notation == PERCENT_UPPER ? "%%%02X" : "%%%02x", (unsigned)letter);
}

void needles_add(struct pool *pool, struct needles *needles, const char *text)
{
    /* For a key of letters, digits and dashes these are all one spelling, and cost one search. */
    static const struct {
        enum notation notation;
        const char *escaped;
    } styles[] = {
        {BACKSLASH, ""},
        {BACKSLASH, "\"\\"},
        {BACKSLASH, "\"\\/"},
        {PERCENT_UPPER, URL_RESERVED "/"},
        {PERCENT_LOWER, URL_RESERVED "/"},
        {PERCENT_UPPER, URL_RESERVED},
        {UNICODE_LOWER, "\"\\<>&"},    /* Go */
        {UNICODE_LOWER, "\"\\<>&='"},  /* Gson */
        {UNICODE_UPPER, "\"\\<>&+'`"}, /* .NET */
        {ENTITY, "&<>\""},
    };
    for (int byte = 1; byte < 0x80; byte++)
        needles->may_contain[byte] |= is_unreserved(byte) || strchr("+/=%\\", byte);
    array_each(style, styles) {
        SCOPED(buf_free) struct buf spelling = {0};
        for (const char *at = text; *at; at++) {
            if (strchr(style->escaped, *at))
                add_escaped(&spelling, style->notation, *at);
            else
                buf_add_char(&spelling, *at);
        }
        add_spelling(pool, needles, buf_text(&spelling));
    }
}

void needles_mask(const struct needles *needles, struct span text)
{
    char *end = text.bytes + text.length;
    list_each(spelling, needles->spellings) {
        size_t length = strlen(*spelling);
        for (char *at = text.bytes; (at = memmem(at, (size_t)(end - at), *spelling, length));)
            at = (char *)memset(at, MASK, length) + length;
    }
}

/* The byte that is DISTANCE from the end of what is held and PIECE, taken together. */
static char from_end(const struct scrubber *scrubber, struct span piece, size_t distance)
{
    if (distance <= piece.length)
        return piece.bytes[piece.length - distance];
    return scrubber->unmasked.data[scrubber->unmasked.length + piece.length - distance];
}

/* How far from the end SPELLING may have begun without being over, within the last WORD bytes. */
static size_t find_opening(const struct scrubber *scrubber, struct span piece, size_t word,
                           const char *spelling)
{
    size_t length = strlen(spelling);
    size_t opening = length / BYTES_PER_OPENING_BYTE;
    if (opening > LONGEST_OPENING)
        opening = LONGEST_OPENING;
    for (size_t distance = word < length ? word : length - 1; distance > 0; distance--) {
        size_t same = 0;
        while (same < opening && same < distance &&
               from_end(scrubber, piece, distance - same) == spelling[same])
            same++;
        if (same == opening || same == distance)
            return distance;
    }
    return 0;
}

/* How much of what is held and PIECE must wait. */
static size_t must_wait(const struct scrubber *scrubber, struct span piece)
{
    const struct needles *needles = scrubber->needles;
    if (!needles)
        return 0;
    size_t longest = strlen(needles->spellings.items[0]);
    size_t word = 0;
    while (word < scrubber->held.length + piece.length && word < longest &&
           needles->may_contain[(unsigned char)from_end(scrubber, piece, word + 1)])
        word++;
    size_t waiting = 0;
    list_each(spelling, needles->spellings) {
        size_t distance = find_opening(scrubber, piece, word, *spelling);
        waiting = distance > waiting ? distance : waiting;
    }
    return waiting;
}

/* JOINED has room for what is held, and then a new piece. Its last WAITING bytes are held next. */
static void mask_and_hold(struct scrubber *scrubber, struct span joined, size_t waiting)
{
    struct buf *held = &scrubber->held;
    const char *last = joined.bytes + joined.length - waiting;
    memcpy(joined.bytes, buf_text(&scrubber->unmasked), held->length);
    buf_resize(&scrubber->unmasked, 0);
    buf_add_n(&scrubber->unmasked, last, waiting);
    needles_mask(scrubber->needles, joined);
    for (size_t i = 0; i < held->length; i++) {
        if (held->data[i] == MASK) /* the end of a match whose start has been sent */
            joined.bytes[i] = MASK;
    }
    buf_resize(held, 0);
    buf_add_n(held, last, waiting);
}

size_t scrubber_yield(const struct scrubber *scrubber, struct span piece)
{
    return scrubber->held.length + piece.length - must_wait(scrubber, piece);
}

char *scrubber_reserve(const struct scrubber *scrubber, size_t length, struct buf *out)
{
    return buf_reserve(out, scrubber->held.length + length) + scrubber->held.length;
}

void scrubber_pass(struct scrubber *scrubber, struct span piece, struct buf *out)
{
    struct buf *held = &scrubber->held;
    size_t waiting = must_wait(scrubber, piece);
    char *place = scrubber_reserve(scrubber, piece.length, out);
    if (place != piece.bytes)
        memcpy(place, piece.bytes, piece.length);
    struct span joined = {place - held->length, held->length + piece.length};
    if (scrubber->needles)
        mask_and_hold(scrubber, joined, waiting);
    buf_resize(out, out->length + joined.length - waiting);
}

void scrubber_finish(struct scrubber *scrubber, struct buf *out)
{
    buf_add_n(out, buf_text(&scrubber->held), scrubber->held.length);
    buf_resize(&scrubber->held, 0);
    buf_resize(&scrubber->unmasked, 0);
}

void scrubber_free(struct scrubber *scrubber)
{
    buf_free(&scrubber->held);
    buf_free(&scrubber->unmasked);
}
