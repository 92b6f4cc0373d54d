#include "programs/proxy/negotiate.h"

#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "common/text.h"

#define DIGITS "0123456789"

enum {
    FULL_QUALITY = 1000
};

/* How closely RANGE names TYPE: 0 if it does not. */
static int specificity(const char *range, const char *type)
{
    size_t length = strcspn(type, "; ");
    size_t kind = strcspn(type, "/");
    if (strlen(range) == length && strncasecmp(range, type, length) == 0)
        return 3;
    if (type[kind] && strncasecmp(range, type, kind + 1) == 0 && streq(range + kind + 1, "*"))
        return 2;
    return streq(range, "*/*");
}

static unsigned quality_of(const char *type, const char *accept)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings offers = text_split(&pool, accept, ",");
    double quality = offers.count == 0;
    int closest = 0;
    list_each(offer, offers) {
        strings parts = text_split(&pool, *offer, "; \t");
        int closeness = parts.count > 0 ? specificity(parts.items[0], type) : 0;
        if (closeness <= closest)
            continue;
        closest = closeness;
        quality = 1;
        list_each(part, parts) {
            if (strncasecmp(*part, "q=", strlen("q=")) == 0)
                quality = strtod(*part + strlen("q="), NULL);
        }
    }
    return quality >= 1 ? FULL_QUALITY : quality > 0 ? (unsigned)(quality * FULL_QUALITY) : 0;
}

static bool varies_with_accept(const struct entry *entry)
{
    SCOPED(pool_free) struct pool pool = {0};
    list_each(field, entry->fields) {
        strings names = text_split(&pool, starts_with(*field, "vary:") ? *field : "", ":, ");
        list_each(name, names) {
            if (strcasecmp(*name, "accept") == 0)
                return true;
        }
    }
    return false;
}

/* From the best: the response to the same Accept; a type that is accepted; a response that does not
 * vary with Accept; and a redirect or an error that another Accept got. */
static unsigned fit_of_type(const struct entry *entry, const char *accept)
{
    const char *type = entry_field(entry, "content-type");
    if (streq(entry->accept, accept))
        return FULL_QUALITY + 3;
    if (entry->status >= 300)
        return 1;
    unsigned quality = quality_of(type ? type : "application/octet-stream", accept);
    return quality > 0 ? quality + 2 : varies_with_accept(entry) ? 0 : 2;
}

unsigned negotiate_fit(const struct entry *entry, const struct request_headers *headers)
{
    bool same_method = streq(entry->method, headers->method);
    bool is_whole = entry->status != 206;
    if ((!same_method && streq(entry->method, "HEAD")) ||
        (!is_whole &&
         (!headers->range || headers->if_range || !streq(entry->range, headers->range))))
        return 0;
    unsigned fit = fit_of_type(entry, headers->accept ? headers->accept : "");
    return fit > 0 ? 4 * fit + 2 * same_method + is_whole : 0;
}

static const char *without_weakness(const char *tag)
{
    return tag + (starts_with(tag, "W/") ? strlen("W/") : 0);
}

/* A tag may hold a comma but no quote, so looking for it with its quotes is enough. */
static bool lists_tag(const char *list, const char *tag, bool strongly)
{
    if (streq(list, "*"))
        return true;
    if (!tag || !*tag || (strongly && starts_with(tag, "W/")))
        return false;
    const char *found = strstr(list, without_weakness(tag));
    return found && (found == list || strchr(strongly ? ", " : ", /", found[-1])) &&
           strchr(", ", found[strlen(without_weakness(tag))]);
}

/* -1 for what is no date. */
static time_t read_date(const char *text)
{
    /* The last two are obsolete, but must still be understood. */
    static const char *const formats[] = {"%a, %d %b %Y %H:%M:%S GMT", "%a, %d-%b-%y %H:%M:%S GMT",
                                          "%a %b %d %H:%M:%S %Y"};
    array_each(format, formats) {
        struct tm date = {0};
        if (text && strptime(text, *format, &date))
            return timegm(&date);
    }
    return -1;
}

/* 0 if the request's conditions hold. */
static unsigned failed_condition(const struct entry *entry, const struct request_headers *headers)
{
    const char *tag = entry_field(entry, "etag");
    time_t not_after = read_date(headers->if_unmodified_since);
    time_t after = read_date(headers->if_modified_since);
    time_t modified =
        not_after < 0 && after < 0 ? -1 : read_date(entry_field(entry, "last-modified"));
    if (headers->if_match ? !lists_tag(headers->if_match, tag, true)
                          : not_after >= 0 && modified > not_after)
        return 412;
    if (headers->if_none_match ? lists_tag(headers->if_none_match, tag, false)
                               : modified >= 0 && modified <= after)
        return 304;
    return 0;
}

static bool is_still_current(const struct entry *entry, const char *validator)
{
    const char *tag = entry_field(entry, "etag");
    const char *modified = entry_field(entry, "last-modified");
    return (tag && !starts_with(tag, "W/") && streq(tag, validator)) ||
           (modified && streq(modified, validator));
}

/* A server may answer any range with the whole. This one does if there are several, or it is
 * malformed.
 */
static struct answer answer_range(const char *range, struct answer whole)
{
    if (strncasecmp(range, "bytes=", strlen("bytes=")) != 0)
        return whole;
    const char *from = range + strlen("bytes=");
    const char *dash = from + strspn(from, DIGITS);
    if (*dash != '-' || dash[1 + strspn(dash + 1, DIGITS)] || (dash == from && !dash[1]))
        return whole;
    uint64_t first = dash == from ? 0 : strtoull(from, NULL, 10);
    uint64_t last = dash[1] ? strtoull(dash + 1, NULL, 10) : UINT64_MAX;
    if (last < first)
        return whole;
    struct answer part = {206, first, last < whole.end ? last + 1 : whole.end};
    if (dash == from)
        part = (struct answer){206, last < whole.end ? whole.end - last : 0, whole.end};
    return part.first < part.end ? part : (struct answer){.status = 416};
}

struct answer negotiate_answer(const struct entry *entry, const struct request_headers *headers)
{
    struct answer whole = {entry->status, 0, entry->size};
    unsigned failure = entry->status < 300 ? failed_condition(entry, headers) : 0;
    if (failure)
        return (struct answer){.status = failure};
    if (entry->status != 200 || !headers->range || !streq(headers->method, "GET") ||
        (headers->if_range && !is_still_current(entry, headers->if_range)))
        return whole;
    return answer_range(headers->range, whole);
}
