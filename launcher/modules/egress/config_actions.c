/* Rules on requests: the profile's `actions`, and a route's `endpoints`. */
#include "launcher/modules/egress/config.h"

static bool is_method(const char *text)
{
    return *text && strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == strlen(text);
}

/* Within a segment, "**" would act as "*", and a deny rule would cover less than it seems to. */
static bool has_partial_double_star(const char *text)
{
    for (const char *at = text; (at = strstr(at, "**")); at += 2) {
        if ((at > text && at[-1] != '/') || (at[2] && at[2] != '/'))
            return true;
    }
    return false;
}

/* A pattern that no normalised path can match would make a deny rule silently useless. */
static bool is_path_pattern(const char *text)
{
    return text[0] == '/' && !strpbrk(text, "?#%;\\") && !strstr(text, "/./") &&
           !strstr(text, "/../") && !has_partial_double_star(text);
}

static bool is_ref_pattern(const char *text)
{
    return (starts_with(text, "refs/") && !has_partial_double_star(text)) || streq(text, "**");
}

static void describe(struct buf *name, const char *label, const strings *words)
{
    list_each(word, *words)
        buf_format(name, "%s%s", word == words->items ? label : ",", *word);
}

static const char *name_rule(struct pool *pool, const char *origin, const struct rule *rule)
{
    SCOPED(buf_free) struct buf name = {0};
    buf_format(&name, "%s (%s", origin, rule->allow ? "allow" : "deny");
    describe(&name, " ", &rule->methods);
    buf_format(&name, " %s", rule->on.host);
    describe(&name, " ", &rule->paths);
    describe(&name, " update ", &rule->updates);
    describe(&name, " delete ", &rule->deletes);
    return pool_format(pool, "%s)", name.data);
}

static int read_conditions(struct pool *pool, const struct node *map, struct rule *rule,
                           struct error *err)
{
    static const char a_ref[] =
        "a pattern for refs with ** only as a whole segment, such as refs/heads/**";
    const struct {
        const char *key;
        bool (*valid)(const char *);
        const char *wanted;
        strings *words;
    } conditions[] = {
        {"method", is_method, "a method in capitals, such as GET", &rule->methods},
        {"path", is_path_pattern,
         "a decoded path with no query and ** only as a whole segment, such as /v1/**",
         &rule->paths},
        {"update", is_ref_pattern, a_ref, &rule->updates},
        {"delete", is_ref_pattern, a_ref, &rule->deletes},
    };
    /* An empty condition reads as "nothing", and would match everything. */
    list_each(child, map->children) {
        if (node_items(child).count == 0)
            return fail_input(err, "%s: '%s' is empty; leave it out to match everything",
                              child->origin, child->key);
    }
    array_each(each, conditions) {
        if (config_read_words(pool, node_find(map, each->key), each->valid, each->wanted,
                              each->words, err) < 0)
            return -1;
    }
    return 0;
}

static int read_action(struct pool *pool, const struct node *item, struct rule *rule,
                       struct error *err)
{
    static const char *const verdicts[] = {"allow", "deny", NULL};
    static const char *const keys[] = {"host",   "method",  "path", "update",
                                       "delete", "command", NULL};
    if (node_expect_map(item, verdicts, err) < 0)
        return -1;
    if (item->children.count != 1)
        return fail_input(err, "%s: a rule is either 'allow' or 'deny'", item->origin);
    const struct node *map = &item->children.items[0];
    if (node_expect_map(map, keys, err) < 0)
        return -1;
    const struct node *host = node_find(map, "host");
    if (!host)
        return fail_input(err, "%s: a rule needs a 'host', or a 'command'", map->origin);
    if (node_expect_text(host, err) < 0 || read_conditions(pool, map, rule, err) < 0)
        return -1;
    if (config_read_destination(pool, host->text, &rule->on, err) < 0)
        return fail_within(err, "%s", host->origin);
    rule->allow = streq(map->key, "allow");
    rule->name = name_rule(pool, item->origin, rule);
    return 0;
}

/* The rules module reads these. */
static bool is_command_rule(const struct node *item)
{
    if (item->kind != NODE_MAP || item->children.count != 1)
        return false;
    const struct node *map = &item->children.items[0];
    list_each(condition, map->children) {
        if (map->kind == NODE_MAP && streq(condition->key, "command"))
            return true;
    }
    return false;
}

int config_read_actions(struct pool *pool, struct egress_config *config, const struct node *section,
                        struct error *err)
{
    node_list items = node_items(section);
    if (items.count + config->rules.count > MAX_RULES)
        return fail_input(err, "%s: more than %d rules", section->origin, MAX_RULES);
    rule_list rules = {0};
    list_each(item, items) {
        if (is_command_rule(item))
            continue;
        struct rule rule = {0};
        if (read_action(pool, item, &rule, err) < 0)
            return -1;
        list_add(pool, rules, rule);
    }
    /* The first match decides, so a profile overrides the one it extends by going first. */
    list_each(inherited, config->rules)
        list_add(pool, rules, *inherited);
    config->rules = rules;
    return 0;
}

int config_read_endpoints(struct pool *pool, const struct node *list, rule_list *endpoints,
                          struct error *err)
{
    static const char *const keys[] = {"method", "path", NULL};
    node_list items = node_items(list);
    if (items.count == 0 || items.count > MAX_RULES)
        return fail_input(err, "%s: expected 1 to %d endpoints", list->origin, MAX_RULES);
    *endpoints = (rule_list){0};
    list_each(item, items) {
        struct rule rule = {.allow = true, .name = item->origin};
        if (node_expect_map(item, keys, err) < 0 || read_conditions(pool, item, &rule, err) < 0)
            return -1;
        list_add(pool, *endpoints, rule);
    }
    return 0;
}
