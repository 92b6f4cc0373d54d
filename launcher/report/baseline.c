#include "launcher/report/baseline.h"

#include "launcher/report/card.h"
#include "launcher/report/changes.h"

void changes_add(const struct review *review, const char *setting, bool wider, const char *format,
                 ...)
{
    SCOPED(buf_free) struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    buf_add(&text, wider ? "; undo that, or save a new baseline" : "");
    json_add(review->changes, json_pack("{ss sb so}", "setting", setting, "worse", wider, "text",
                                        json_text(buf_text(&text))));
}

json_t *configured(const json_t *report, const char *key)
{
    return json_object_get(json_object_get(report, "configuration"), key);
}

bool list_contains(const json_t *list, const json_t *item)
{
    const json_t *each = NULL;
    json_each(each, list) {
        if (json_equal(each, item))
            return true;
    }
    return false;
}

static bool blocked_before(const struct review *review, enum layer layer, const json_t *check)
{
    const json_t *earlier = NULL;
    json_each(earlier, card_checks(review->before, layer)) {
        if (streq(json_text_at(earlier, "id"), json_text_at(check, "id")))
            return check_blocks(earlier);
    }
    return false;
}

/* astbox builds only what its target names. That does not hold for an external sandbox, whose
 * report has a subject. */
static const char *advice_on(const struct review *review, enum layer layer, const json_t *cause)
{
    int asked_before = json_level_at(card_layer(review->before, layer), "target");
    int asked_now = json_level_at(card_layer(review->now, layer), "target");
    if (asked_now < asked_before && !json_object_get(review->now, "subject"))
        return pool_format(review->pool, "name %s:%d in the target again, or save a new baseline",
                           layer_id(layer), asked_before);
    if (cause)
        return check_fix(cause);
    if (layer != LAYER_COMPUTE && card_fingerprint(review->now).strength[LAYER_COMPUTE] <= 1)
        return "the workload can undo it while L1 is below 2, so raise L1 first";
    return "restore what gave the earlier level, or save a new baseline";
}

/* Of the checks that newly fail, prefers one that the user can do something about. */
static const char *cause_of_drop(const struct review *review, enum layer layer)
{
    const json_t *cause = NULL;
    const json_t *check = NULL;
    json_each(check, card_checks(review->now, layer)) {
        if (check_blocks(check) && !json_is_false(json_object_get(check, "scored")) &&
            !blocked_before(review, layer, check) &&
            (!cause || (*json_text_at(check, "fix") && !*json_text_at(cause, "fix"))))
            cause = check;
    }
    const char *advice = advice_on(review, layer, cause);
    if (!cause)
        return pool_format(review->pool, "no check has newly failed; %s", advice);
    return pool_format(review->pool, "%s (%s: %s); %s", check_meaning(cause),
                       json_text_at(cause, "id"), json_text_at(cause, "detail"), advice);
}

/* Only strength can drop. Granularity falls when a rule is no longer needed, as when the last
 * credential is taken away. */
static void review_layer(const struct review *review, enum layer layer)
{
    struct notation from = card_score(review->before, layer);
    struct notation to = card_score(review->now, layer);
    if (streq(from.text, to.text))
        return;
    int before = json_level_at(card_layer(review->before, layer), "strength");
    int now = json_level_at(card_layer(review->now, layer), "strength");
    bool dropped = !level_meets(now, before, false);
    bool rose = !level_meets(before, now, false);
    const char *verb = rose ? "rose" : "changed";
    const char *text =
        pool_format(review->pool, "%s %s %s from %s to %s%s%s", layer_id(layer), layer_name(layer),
                    dropped ? "dropped" : verb, from.text, to.text, dropped ? ": " : "",
                    dropped ? cause_of_drop(review, layer) : "");
    json_add(review->changes,
             json_pack("{ss so so sb so}", "layer", layer_id(layer), "from", json_level(before),
                       "to", json_level(now), "worse", dropped, "text", json_text(text)));
}

static bool is_ruled(const json_t *way)
{
    return json_is_true(json_object_get(way, "ruled"));
}

/* CARD's exits by kind and destination. Of two that share those, the one with no rules counts. */
static json_t *index_exits(struct pool *pool, const json_t *card)
{
    json_t *index = json_object();
    json_t *way = NULL;
    json_each(way, json_object_get(card, "exits")) {
        const char *kind = json_text_at(way, "kind");
        /* A port's name is the port that it leads to inside. */
        const char *key = pool_format(
            pool, "%s %s%s", kind, json_text_at(way, "to"),
            streq(kind, "port") ? pool_format(pool, " %s", json_text_at(way, "name")) : "");
        if (!json_object_get(index, key) || !is_ruled(way))
            json_put(index, key, json_incref(way));
    }
    return index;
}

static void add_exit_change(const struct review *review, json_t *way, bool worse, const char *what,
                            const char *advice)
{
    const char *text = pool_format(review->pool, "an exit %s (%s)%s", what,
                                   exit_describe(review->pool, way), advice);
    json_add(review->changes,
             json_pack("{sO sb so}", "exit", way, "worse", worse, "text", json_text(text)));
}

static void review_exits(const struct review *review)
{
    SCOPED_JSON before = index_exits(review->pool, review->before);
    SCOPED_JSON now = index_exits(review->pool, review->now);
    bool was_open = json_object_get(before, "network any host");
    const char *key = NULL;
    json_t *way = NULL;
    json_object_foreach(now, key, way)
    {
        const json_t *earlier = json_object_get(before, key);
        if (!earlier && was_open && streq(json_text_at(way, "kind"), "host"))
            add_exit_change(review, way, false, "is left of the open network", "");
        else if (!earlier)
            add_exit_change(review, way, true, "has appeared",
                            "; close it, or save a new baseline");
        else if (is_ruled(earlier) && !is_ruled(way))
            add_exit_change(review, way, true, "has lost its rules",
                            "; restore them, or save a new baseline");
        else if (!is_ruled(earlier) && is_ruled(way))
            add_exit_change(review, way, false, "has gained rules", "");
    }
    json_object_foreach(before, key, way)
    {
        if (!json_object_get(now, key))
            add_exit_change(review, way, false, "has gone", "");
    }
}

/* Only a sandbox that astbox built has settings to compare. */
static void review_configuration(const struct review *review)
{
    if (!json_is_object(json_object_get(review->now, "configuration")))
        return;
    if (json_object_get(review->before, "workspace"))
        changes_in_settings(review);
    if (!json_is_object(json_object_get(review->before, "configuration"))) {
        changes_add(review, "configuration", false,
                    "the baseline lists no paths, variables, tools or rules, so those were not "
                    "compared; save a new one");
        return;
    }
    changes_in_access(review);
    changes_in_rules(review);
}

void baseline_compare(json_t *report, const json_t *earlier, const char *earlier_path)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct review review = {&pool, earlier, report, json_array()};
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        review_layer(&review, layer);
    review_exits(&review);
    review_configuration(&review);

    bool regressed = false;
    const json_t *change = NULL;
    json_each(change, review.changes)
        regressed |= change_is_worse(change);
    json_put(report, "baseline",
             json_pack("{so ss sb so}", "path", json_text(earlier_path), "fingerprint",
                       json_text_at(earlier, "fingerprint"), "regressed", regressed, "changes",
                       review.changes));
}

const json_t *baseline_of(const json_t *card)
{
    const json_t *baseline = json_object_get(card, "baseline");
    return json_is_object(baseline) ? baseline : NULL;
}

const json_t *baseline_changes(const json_t *card)
{
    return json_object_get(baseline_of(card), "changes");
}

bool baseline_shows_drop(const json_t *card, enum layer layer)
{
    /* The layers' changes come first. */
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        const json_t *change = json_array_get(baseline_changes(card), i);
        if (streq(json_text_at(change, "layer"), layer_id(layer)))
            return change_is_worse(change);
    }
    return false;
}

bool change_is_worse(const json_t *change)
{
    return json_is_true(json_object_get(change, "worse"));
}
