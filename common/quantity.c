#include "common/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define SECOND UINT64_C(1000)

enum {
    MAX_TEXT = 64,
    MAX_DIGITS = 18,
    MAX_SPELLINGS = 6
};

struct unit {
    uint64_t worth;
    const char *spellings[MAX_SPELLINGS]; /* the first is the one to print */
};

/* Largest first, and ended by a unit that is worth nothing. */
static const struct unit bytes[] = {
    {UINT64_C(1) << 40, {"TiB", "t", "tb", "ti"}},
    {UINT64_C(1) << 30, {"GiB", "g", "gb", "gi"}},
    {UINT64_C(1) << 20, {"MiB", "m", "mb", "mi"}},
    {UINT64_C(1) << 10, {"KiB", "k", "kb", "ki"}},
    {1, {"B", "", "byte", "bytes"}},
    {0},
};
static const struct unit times[] = {
    {SECOND * 86400, {"d", "day", "days"}},
    {SECOND * 3600, {"h", "hr", "hrs", "hour", "hours"}},
    {SECOND * 60, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec"}},
    {0},
};
static const struct unit thousandths[] = {{1000, {""}}, {0}};
static const struct unit ones[] = {{1, {""}}, {0}};

static const struct {
    const struct unit *units;
    const char *expected;
} kinds[] = {
    [QUANTITY_SIZE] = {bytes, "a size, such as 512M or 2G"},
    [QUANTITY_RATE] = {bytes, "a rate, such as 50M/s"},
    [QUANTITY_DURATION] = {times, "a duration, such as 90, 45s or 1h30m"},
    [QUANTITY_FRACTION] = {thousandths, "a number, such as 2 or 0.5"},
    [QUANTITY_WHOLE] = {ones, "a whole number"},
};

/* One number with its unit: `digits` / `scale` of them. */
struct term {
    uint64_t digits;
    uint64_t scale;
    const struct unit *unit;
    bool is_bare;
};

static const struct unit *find_unit(const struct unit *units, const char *name, size_t length)
{
    for (; units->worth; units++) {
        array_each(spelling, units->spellings) {
            if (*spelling && strlen(*spelling) == length && !strncasecmp(*spelling, name, length))
                return units;
        }
    }
    return NULL;
}

/* An exponent with its sign, as in 1.5e+09, which is how programs write large numbers in JSON and
 * YAML. Returns what follows it, or NULL if it is out of range. */
static const char *read_exponent(const char *text, struct term *term)
{
    if (tolower((unsigned char)text[0]) != 'e' || (text[1] != '+' && text[1] != '-') ||
        !isdigit((unsigned char)text[2]))
        return text;
    uint64_t *scaled = text[1] == '+' ? &term->digits : &term->scale;
    char *end = NULL;
    unsigned long exponent = strtoul(text + 2, &end, 10);
    if (exponent > MAX_DIGITS)
        return NULL;
    for (; exponent > 0; exponent--) {
        if (__builtin_mul_overflow(*scaled, 10, scaled))
            return NULL;
    }
    return end;
}

/* Returns what follows the term, or NULL. strtod would take "-1", "inf" and "0x10". */
static const char *read_term(const char *text, const struct unit *units, struct term *term)
{
    *term = (struct term){.scale = 1};
    int count = 0;
    for (bool past_point = false;; text++) {
        if (*text == '.' && !past_point) {
            past_point = true;
        } else if (isdigit((unsigned char)*text) && count++ < MAX_DIGITS) {
            term->digits = term->digits * 10 + (uint64_t)(*text - '0');
            term->scale *= past_point ? 10 : 1;
        } else {
            break;
        }
    }
    if (!(text = read_exponent(text, term)))
        return NULL;
    text += strspn(text, " ");
    size_t length = 0;
    while (isalpha((unsigned char)text[length]))
        length++;
    term->unit = find_unit(units, text, length);
    term->is_bare = length == 0;
    if (count == 0 || count > MAX_DIGITS || !term->unit)
        return NULL;
    return text + length + strspn(text + length, " ");
}

/* Only a duration has several terms. Each has a unit, smaller than the one before. */
static bool add_terms(enum quantity kind, const char *text, unsigned __int128 *sum)
{
    for (const struct unit *previous = NULL;;) {
        struct term term;
        text = read_term(text, kinds[kind].units, &term);
        if (!text || (previous && (term.is_bare || term.unit <= previous)) ||
            (kind == QUANTITY_WHOLE && term.digits % term.scale != 0))
            return false;
        *sum += (unsigned __int128)term.digits * term.unit->worth / term.scale;
        if (!*text || (kind == QUANTITY_RATE && streq(text, "/s")))
            return true;
        if (kind != QUANTITY_DURATION || term.is_bare)
            return false;
        previous = term.unit;
    }
}

int quantity_parse(enum quantity kind, const char *text, uint64_t *value, struct error *err)
{
    unsigned __int128 sum = 0;
    if (strlen(text) > MAX_TEXT || !add_terms(kind, text + strspn(text, " "), &sum))
        return fail_input(err, "'%.64s' is not %s", text, kinds[kind].expected);
    if (sum > INT64_MAX)
        return fail_input(err, "'%s' is too large", text);
    *value = (uint64_t)sum;
    return 0;
}

static struct amount format_duration(uint64_t value)
{
    struct amount out = {"0s"};
    size_t used = 0;
    for (const struct unit *unit = times; unit->worth; value %= unit->worth, unit++) {
        if (value >= unit->worth)
            used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%" PRIu64 "%s",
                                     value / unit->worth, unit->spellings[0]);
    }
    return out;
}

static struct amount format_fraction(uint64_t value)
{
    struct amount out;
    int length =
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%03" PRIu64, value / 1000, value % 1000);
    while (out.text[length - 1] == '0')
        length--;
    out.text[length - (out.text[length - 1] == '.')] = '\0';
    return out;
}

struct amount quantity_format(enum quantity kind, uint64_t value)
{
    if (kind == QUANTITY_DURATION)
        return format_duration(value);
    if (kind == QUANTITY_FRACTION)
        return format_fraction(value);
    const struct unit *unit = kinds[kind].units;
    while (unit->worth > 1 && (value == 0 || value % unit->worth != 0))
        unit++;
    struct amount out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s%s%s", value / unit->worth,
                   *unit->spellings[0] ? " " : "", unit->spellings[0],
                   kind == QUANTITY_RATE ? "/s" : "");
    return out;
}
