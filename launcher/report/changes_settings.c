/* A report with no `configuration` still has most of these settings, at its top level. */
#include "common/path.h"
#include "launcher/report/changes.h"
#include "launcher/report/sections.h"

static const char *or_none(const char *text)
{
    return *text ? text : "none";
}

/* The same project lies elsewhere on another machine, so only a directory above it is a change. */
static void review_workspace(const struct review *review)
{
    const char *was = json_text_at(json_object_get(review->before, "workspace"), "path");
    const char *is = json_text_at(json_object_get(review->now, "workspace"), "path");
    if (*was && *is && !streq(was, is) && (path_within(was, is) || path_within(is, was)))
        changes_add(review, "workspace", path_within(was, is),
                    "the workspace was %s, and is now %s", was, is);
}

static void review_limits(const struct review *review)
{
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        const struct limit_kind *kind = &limit_kinds[limit];
        uint64_t was = limit_in_report(review->before, limit);
        uint64_t is = limit_in_report(review->now, limit);
        if (was != is)
            changes_add(review, "limits", was && (!is || is > was),
                        "the limit on %s was %s, and is now %s", kind->key,
                        was ? quantity_format(kind->quantity, was).text : "none",
                        is ? quantity_format(kind->quantity, is).text : "none");
    }
}

static void add_devices_not_in(const struct review *review, const json_t *report,
                               const json_t *other, bool wider)
{
    const json_t *device = NULL;
    json_each(device, json_object_get(report, "devices")) {
        const char *path = json_text_at(device, "path");
        bool found = false;
        const json_t *each = NULL;
        json_each(each, json_object_get(other, "devices"))
            found |= streq(json_text_at(each, "path"), path);
        if (!found)
            changes_add(review, "devices", wider, "the device %s is %s passed in", path,
                        wider ? "now" : "no longer");
    }
}

static void review_home(const struct review *review)
{
    const char *was = json_text_at(review->before, "home");
    const char *is = json_text_at(review->now, "home");
    if (!streq(was, is))
        changes_add(review, "home", *is, "the kept home was %s, and is now %s", or_none(was),
                    or_none(is));
}

static void review_image(const struct review *review)
{
    bool is_portable = configured(review->before, "rootfs");
    const char *was = json_text_of(is_portable ? configured(review->before, "rootfs")
                                               : json_object_get(review->before, "rootfs"));
    const char *is = json_text_of(is_portable ? configured(review->now, "rootfs")
                                              : json_object_get(review->now, "rootfs"));
    if (!streq(was, is))
        changes_add(review, "rootfs", true, "the image was %s, and is now %s", or_none(was),
                    or_none(is));
}

static const char *describe_snapshot(struct pool *pool, const json_t *snapshot)
{
    return json_is_object(snapshot) ? pool_format(pool, "'%s' (%s)", json_text_at(snapshot, "name"),
                                                  json_text_at(snapshot, "digest"))
                                    : "none";
}

static void review_snapshot(const struct review *review)
{
    const json_t *before = json_object_get(review->before, "snapshot");
    const json_t *now = json_object_get(review->now, "snapshot");
    const char *was = describe_snapshot(review->pool, before);
    const char *is = describe_snapshot(review->pool, now);
    bool has_other_content =
        json_is_object(now) && !streq(json_text_at(before, "digest"), json_text_at(now, "digest"));
    if (!streq(was, is))
        changes_add(review, "snapshot", has_other_content, "the snapshot was %s, and is now %s",
                    was, is);
}

static const json_t *tripwires_of(const json_t *report)
{
    const json_t *tripwires = configured(report, "tripwires");
    return tripwires ? tripwires : json_object_get(json_object_get(report, "respond"), "wires");
}

static int severity(const json_t *tripwire)
{
    static const char *const mildest_first[] = {"alert", "revoke", "freeze", "kill"};
    size_t response = 0;
    while (response < COUNT(mildest_first) &&
           !streq(mildest_first[response], json_text_at(tripwire, "do")))
        response++;
    return (int)response;
}

static json_int_t count_of(const json_t *tripwire)
{
    return json_integer_value(json_object_get(tripwire, "count"));
}

/* A hook is known by its name alone, as its directory differs between machines. */
static const char *hook_of(const json_t *tripwire)
{
    return path_name(json_text_at(tripwire, "hook"));
}

/* Whether one of TRIPWIRES fires no later than TRIPWIRE, and does no less. */
static bool is_replaced(const json_t *tripwire, const json_t *tripwires)
{
    const json_t *other = NULL;
    json_each(other, tripwires) {
        if (streq(json_text_at(other, "when"), json_text_at(tripwire, "when")) &&
            count_of(other) <= count_of(tripwire) && severity(other) >= severity(tripwire) &&
            (!*hook_of(tripwire) || streq(hook_of(other), hook_of(tripwire))))
            return true;
    }
    return false;
}

static strings describe_tripwires(struct pool *pool, const json_t *tripwires)
{
    strings texts = {0};
    const json_t *tripwire = NULL;
    json_each(tripwire, tripwires)
        list_add(pool, texts,
                 pool_format(pool, "when: %s, count: %lld, do: %s%s%s",
                             json_text_at(tripwire, "when"), count_of(tripwire),
                             json_text_at(tripwire, "do"), *hook_of(tripwire) ? ", hook: " : "",
                             hook_of(tripwire)));
    return texts;
}

static void review_tripwires(const struct review *review)
{
    const json_t *before = tripwires_of(review->before);
    const json_t *now = tripwires_of(review->now);
    strings was = describe_tripwires(review->pool, before);
    strings is = describe_tripwires(review->pool, now);
    for (size_t i = 0; i < was.count; i++) {
        if (!strings_contain(&is, was.items[i]))
            changes_add(review, "tripwires", !is_replaced(json_array_get(before, i), now),
                        "a tripwire has gone (%s)", was.items[i]);
    }
    list_each(text, is) {
        if (!strings_contain(&was, *text))
            changes_add(review, "tripwires", false, "a tripwire is new (%s)", *text);
    }
}

static void review_switches(const struct review *review)
{
    const json_t *user = configured(review->now, "user");
    if (configured(review->before, "user") && !json_equal(configured(review->before, "user"), user))
        changes_add(review, "user", streq(json_text_of(user), "root"), "the user inside is now %s",
                    json_text_of(user));
    const json_t *no_exits = configured(review->now, "no_exits");
    if (configured(review->before, "no_exits") &&
        !json_equal(configured(review->before, "no_exits"), no_exits))
        changes_add(review, "no_exits", !json_is_true(no_exits), "exits are %s forbidden",
                    json_is_true(no_exits) ? "now" : "no longer");
}

void changes_in_settings(const struct review *review)
{
    review_workspace(review);
    review_limits(review);
    add_devices_not_in(review, review->now, review->before, true);
    add_devices_not_in(review, review->before, review->now, false);
    review_home(review);
    review_image(review);
    review_snapshot(review);
    review_tripwires(review);
    review_switches(review);
}
