/* The first rule to match decides. So a list is no wider than an earlier one if, for each of its
 * allow rules, the earlier list allowed as much, and every denial that came before that there comes
 * before it here too. */
#include "common/url.h"
#include "launcher/report/changes.h"

struct listed_rule {
    bool allow;
    struct destination on; /* its host is NULL for any */
    const json_t *json;    /* NULL for one that the list only implies */
};

typedef LIST(struct listed_rule) listed_rules;

static const char *const conditions[] = {"method", "path", "update", "delete", "command"};

static const char *describe(struct pool *pool, const struct listed_rule *rule)
{
    SCOPED(buf_free) struct buf text = {0};
    buf_add(&text, rule->allow ? "allow" : "deny");
    if (*json_text_at(rule->json, "host"))
        buf_format(&text, " %s", json_text_at(rule->json, "host"));
    array_each(key, conditions) {
        const json_t *word = NULL;
        const char *before = pool_format(pool, " %s=", *key);
        json_each(word, json_object_get(rule->json, *key)) {
            buf_format(&text, "%s%s", before, json_text_of(word));
            before = ",";
        }
    }
    return pool_copy(pool, buf_text(&text));
}

static listed_rules read_rules(struct pool *pool, const json_t *list)
{
    listed_rules rules = {0};
    const json_t *json = NULL;
    json_each(json, list) {
        struct listed_rule rule = {json_is_true(json_object_get(json, "allow")), .json = json};
        const char *host = json_text_at(json, "host");
        if (*host && !destination_parse(pool, host, &rule.on))
            rule.on = (struct destination){host, 0};
        list_add(pool, rules, rule);
    }
    return rules;
}

static bool pattern_covers(const char *outer, const char *inner)
{
    if (streq(outer, inner) || streq(outer, "**"))
        return true;
    if (!ends_with(outer, "/**"))
        return false;
    size_t length = strlen(outer) - strlen("/**");
    return strncmp(outer, inner, length) == 0 && (inner[length] == '/' || !inner[length]);
}

static bool patterns_cover(const json_t *outers, const json_t *inners)
{
    const json_t *inner = NULL;
    json_each(inner, inners) {
        size_t i = 0;
        while (i < json_array_size(outers) &&
               !pattern_covers(json_text_of(json_array_get(outers, i)), json_text_of(inner)))
            i++;
        if (i == json_array_size(outers))
            return false;
    }
    return true;
}

static bool is_about_refs(const struct listed_rule *rule)
{
    return json_object_get(rule->json, "update") || json_object_get(rule->json, "delete");
}

/* Whether OUTER matches all that INNER does. */
static bool covers(const struct listed_rule *outer, const struct listed_rule *inner)
{
    if (outer->on.host && (!inner->on.host || !destination_matches(outer->on, inner->on)))
        return false;
    if (is_about_refs(outer) && !is_about_refs(inner))
        return false;
    array_each(key, conditions) {
        const json_t *outers = json_object_get(outer->json, *key);
        const json_t *inners = json_object_get(inner->json, *key);
        bool is_ref = streq(*key, "update") || streq(*key, "delete");
        /* A missing list matches everything, but of a rule's refs it matches none. */
        if (is_ref ? is_about_refs(outer) && !patterns_cover(outers, inners)
                   : outers && (!inners || !patterns_cover(outers, inners)))
            return false;
    }
    return true;
}

static bool destinations_meet(struct destination one, struct destination other)
{
    return !one.host || !other.host ||
           ((!one.port || !other.port || one.port == other.port) &&
            (host_matches(one.host, other.host) || host_matches(other.host, one.host)));
}

/* False only if no request can match both. */
static bool may_overlap(const struct listed_rule *one, const struct listed_rule *other)
{
    const json_t *methods = json_object_get(one->json, "method");
    const json_t *others = json_object_get(other->json, "method");
    bool share_a_method = !methods || !others;
    const json_t *method = NULL;
    json_each(method, methods)
        share_a_method |= list_contains(others, method);
    return share_a_method && destinations_meet(one->on, other->on);
}

/* The place in RULES of the first denial that covers DENIAL, or their count. */
static size_t first_to_deny(const listed_rules *rules, const struct listed_rule *denial)
{
    size_t i = 0;
    while (i < rules->count && (rules->items[i].allow || !covers(&rules->items[i], denial)))
        i++;
    return i;
}

static void explain_wider(const struct review *review, const char *setting, const char *what,
                          const struct listed_rule *rule, const struct listed_rule *denial)
{
    if (rule->json)
        changes_add(review, setting, true, "%s let more through, by '%s'", what,
                    describe(review->pool, rule));
    else if (denial->json)
        changes_add(review, setting, true, "%s no longer refuse all that '%s' did", what,
                    describe(review->pool, denial));
    else
        changes_add(review, setting, true, "%s no longer limit %s", what,
                    denial->on.host ? denial->on.host : "anything");
}

/* Each list ends with what it implies, so that some rule of BEFORE matches every request. */
static void find_wider(const struct review *review, const char *setting, const char *what,
                       const listed_rules *before, const listed_rules *now)
{
    LIST(size_t) denied_at = {0};
    list_each(earlier, *before)
        list_add(review->pool, denied_at, earlier->allow ? 0 : first_to_deny(now, earlier));
    for (size_t at = 0; at < now->count; at++) {
        const struct listed_rule *rule = &now->items[at];
        for (size_t i = 0; rule->allow && i < before->count; i++) {
            const struct listed_rule *earlier = &before->items[i];
            if (earlier->allow && covers(earlier, rule))
                break;
            if (!earlier->allow && denied_at.items[i] > at && may_overlap(earlier, rule)) {
                explain_wider(review, setting, what, rule, earlier);
                break;
            }
        }
    }
}

static void name_differences(const struct review *review, const char *setting, const char *what,
                             const json_t *before, const json_t *now)
{
    size_t named = json_array_size(review->changes);
    listed_rules was = read_rules(review->pool, before);
    listed_rules is = read_rules(review->pool, now);
    list_each(rule, was) {
        if (!list_contains(now, rule->json))
            changes_add(review, setting, false, "%s have lost '%s'", what,
                        describe(review->pool, rule));
    }
    list_each(rule, is) {
        if (!list_contains(before, rule->json))
            changes_add(review, setting, false, "%s have gained '%s'", what,
                        describe(review->pool, rule));
    }
    if (json_array_size(review->changes) == named)
        changes_add(review, setting, false, "%s are in another order", what);
}

/* On a host that any rule names, no match means deny. Elsewhere, it means allow. */
static listed_rules with_implied(struct pool *pool, const json_t *list,
                                 const destinations *reachable)
{
    listed_rules rules = read_rules(pool, list);
    size_t count = rules.count;
    for (size_t i = 0; i < count; i++) {
        struct listed_rule denial = {.on = rules.items[i].on};
        if (!json_object_get(rules.items[i].json, "command"))
            list_add(pool, rules, denial);
    }
    list_each(to, *reachable) {
        struct listed_rule rest = {.allow = true, .on = *to};
        if (first_to_deny(&rules, &rest) == rules.count)
            list_add(pool, rules, rest);
    }
    return rules;
}

/* REACHABLE is where the new rules could matter, or NULL for everywhere. */
static void review_list(const struct review *review, const char *setting, const char *what,
                        const json_t *before, const json_t *now, const destinations *reachable)
{
    if (json_equal(before, now) || json_array_size(before) + json_array_size(now) == 0)
        return;
    name_differences(review, setting, what, before, now);
    destinations everywhere = {&(struct destination){0}, 1};
    listed_rules was = with_implied(review->pool, before, &everywhere);
    listed_rules is = with_implied(review->pool, now, reachable ? reachable : &everywhere);
    find_wider(review, setting, what, &was, &is);
}

static void review_route(const struct review *review, const char *name, const json_t *before,
                         const json_t *now)
{
    static const char *const keys[] = {"upstream", "from", "header", "ca_file"};
    array_each(key, keys) {
        const char *was = json_text_at(before, *key);
        const char *is = json_text_at(now, *key);
        if (!streq(was, is))
            changes_add(review, "credentials", true, "the route '%s' had %s '%s', and now has '%s'",
                        name, *key, was, is);
    }
    const json_t *dropped = json_object_get(before, "drop_query");
    const json_t *drops = json_object_get(now, "drop_query");
    if (dropped && !json_equal(dropped, drops))
        changes_add(review, "credentials", !patterns_cover(drops, dropped),
                    "the route '%s' has another drop_query", name);
    review_list(review, "credentials",
                pool_format(review->pool, "the endpoints of the route '%s'", name),
                json_object_get(before, "endpoints"), json_object_get(now, "endpoints"), NULL);
}

static void review_routes(const struct review *review)
{
    json_t *before = configured(review->before, "credentials");
    json_t *now = configured(review->now, "credentials");
    const char *name = NULL;
    const json_t *route = NULL;
    json_object_foreach(now, name, route)
    {
        if (json_object_get(before, name))
            review_route(review, name, json_object_get(before, name), route);
        else
            changes_add(review, "credentials", true, "the route '%s' is new, with a key from %s",
                        name, json_text_at(route, "from"));
    }
    json_object_foreach(before, name, route)
    {
        if (!json_object_get(now, name))
            changes_add(review, "credentials", false, "the route '%s' has gone", name);
    }
}

/* Another address is another server, whether a pin or a resolver gives it. */
static void review_pin(const struct review *review, const destinations *reachable, const char *host)
{
    const char *was = json_text_at(configured(review->before, "resolve"), host);
    const char *is = json_text_at(configured(review->now, "resolve"), host);
    bool is_used = false;
    list_each(to, *reachable)
        is_used |= destinations_meet(*to, (struct destination){host, 0});
    if (!streq(was, is))
        changes_add(review, "resolve", is_used, "%s resolved to %s, and now to %s", host,
                    *was ? was : "its own address", *is ? is : "its own address");
}

static void review_pins(const struct review *review, const destinations *reachable)
{
    json_t *now = configured(review->now, "resolve");
    const char *host = NULL;
    const json_t *address = NULL;
    json_object_foreach(now, host, address) review_pin(review, reachable, host);
    json_object_foreach(configured(review->before, "resolve"), host, address)
    {
        if (!json_object_get(now, host))
            review_pin(review, reachable, host);
    }
}

static destinations find_reachable(const struct review *review)
{
    destinations found = {0};
    const json_t *way = NULL;
    json_each(way, json_object_get(review->now, "exits")) {
        const char *to = json_text_at(way, "to");
        struct url url;
        struct destination parsed;
        if (url_split(to, "", &url) ? url_destination(review->pool, &url, &parsed)
                                    : streq(json_text_at(way, "kind"), "host") &&
                                          destination_parse(review->pool, to, &parsed))
            list_add(review->pool, found, parsed);
    }
    return found;
}

void changes_in_rules(const struct review *review)
{
    destinations reachable = find_reachable(review);
    review_routes(review);
    review_pins(review, &reachable);
    review_list(review, "requests", "the rules on requests", configured(review->before, "requests"),
                configured(review->now, "requests"), &reachable);
    review_list(review, "commands", "the rules on commands", configured(review->before, "commands"),
                configured(review->now, "commands"), NULL);
}
