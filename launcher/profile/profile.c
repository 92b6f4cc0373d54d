#include "launcher/profile/profile.h"

#include <ctype.h>

struct profile profile_empty(void)
{
    return (struct profile){.target = fingerprint_blank(), .defaults = fingerprint_blank()};
}

int profile_set_target(struct profile *profile, struct setting target, struct error *err)
{
    struct fingerprint named;
    if (target_parse(target.value, &named, &profile->aisi, err) < 0)
        return fail_within(err, "%s", target.origin);
    fingerprint_override(&profile->target, &named);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (named.strength[layer] == DASH)
            continue;
        profile->target_origin[layer] = target.origin;
        profile->defaults.strength[layer] = DASH;
    }
    return 0;
}

struct fingerprint profile_target(const struct profile *profile)
{
    struct fingerprint target = profile->defaults;
    fingerprint_override(&target, &profile->target);
    return target;
}

int profile_add_variable(struct pool *pool, struct profile *profile, struct setting variable,
                         struct error *err)
{
    const char *name = variable.value;
    size_t length = strcspn(name, "=");
    bool valid = length > 0;
    for (size_t i = 0; i < length; i++) {
        bool wildcard = name[i] == '*' && !name[length];
        valid &= isalnum((unsigned char)name[i]) || strchr("_.-", name[i]) || wildcard;
    }
    if (!valid)
        return fail_input(err, "%s: '%.*s' is not the name of a variable", variable.origin,
                          (int)(length < 64 ? length : 64), name);
    list_add(pool, profile->variables, variable);
    return 0;
}

static int read_settings(struct pool *pool, const struct node *node, setting_list *out,
                         struct error *err)
{
    node_list items = node_items(node);
    list_each(item, items) {
        if (node_expect_text(item, err) < 0)
            return -1;
        list_add(pool, *out, (struct setting){item->text, item->origin});
    }
    return 0;
}

static int read_filesystem(struct pool *pool, struct profile *profile, const struct node *section,
                           struct error *err)
{
    static const char *const keys[] = {"read", "write", "hide", "rootfs", NULL};
    const struct node *rootfs = node_find(section, "rootfs");
    if (rootfs)
        profile->rootfs = (struct setting){rootfs->text, rootfs->origin};
    if (node_expect_map(section, keys, err) < 0 || (rootfs && node_expect_text(rootfs, err) < 0) ||
        read_settings(pool, node_find(section, "read"), &profile->read, err) < 0 ||
        read_settings(pool, node_find(section, "write"), &profile->write, err) < 0)
        return -1;
    return read_settings(pool, node_find(section, "hide"), &profile->hide, err);
}

static int read_set_variables(struct pool *pool, struct profile *profile, const struct node *set,
                              struct error *err)
{
    if (node_expect_map(set, NULL, err) < 0)
        return -1;
    list_each(item, set->children) {
        if (item->kind != NODE_NULL && node_expect_text(item, err) < 0)
            return -1;
        if (strchr(item->key, '='))
            return fail_input(err, "%s: write a variable as 'NAME: value'", item->origin);
        struct setting variable = {pool_format(pool, "%s=%s", item->key, item->text), item->origin};
        if (profile_add_variable(pool, profile, variable, err) < 0)
            return -1;
    }
    return 0;
}

static int read_env(struct pool *pool, struct profile *profile, const struct node *section,
                    struct error *err)
{
    static const char *const keys[] = {"pass", "set", NULL};
    setting_list passed = {0};
    if (node_expect_map(section, keys, err) < 0 ||
        read_settings(pool, node_find(section, "pass"), &passed, err) < 0)
        return -1;
    list_each(name, passed) {
        if (strchr(name->value, '='))
            return fail_input(err, "%s: 'pass' takes names; give a value under 'set'",
                              name->origin);
        if (profile_add_variable(pool, profile, *name, err) < 0)
            return -1;
    }
    const struct node *set = node_find(section, "set");
    return set ? read_set_variables(pool, profile, set, err) : 0;
}

static int read_target(struct pool *pool, struct profile *profile, const struct node *node,
                       struct error *err)
{
    (void)pool;
    if (node_expect_text(node, err) < 0)
        return -1;
    return profile_set_target(profile, (struct setting){node->text, node->origin}, err);
}

static int read_tools(struct pool *pool, struct profile *profile, const struct node *node,
                      struct error *err)
{
    if (node_items(node).count == 0)
        return fail_input(err, "%s: 'tools' is empty; leave it out to allow any program",
                          node->origin);
    return read_settings(pool, node, &profile->tools, err);
}

static int read_commands(struct pool *pool, struct profile *profile, const struct node *node,
                         struct error *err)
{
    return command_rules_read(pool, node, &profile->commands, err);
}

static int read_exact(struct pool *pool, struct profile *profile, const struct node *node,
                      struct error *err)
{
    (void)pool;
    return node_get_bool(node, &profile->exact, err);
}

static int read_clipboard(struct pool *pool, struct profile *profile, const struct node *node,
                          struct error *err)
{
    (void)pool;
    return node_get_bool(node, &profile->reach.clipboard, err);
}

static int read_no_exits(struct pool *pool, struct profile *profile, const struct node *node,
                         struct error *err)
{
    (void)pool;
    return node_get_bool(node, &profile->no_exits, err);
}

static int read_user(struct pool *pool, struct profile *profile, const struct node *node,
                     struct error *err)
{
    (void)pool;
    if (node_expect_text(node, err) < 0)
        return -1;
    profile->as_root = streq(node->text, "root") || streq(node->text, "0");
    if (!profile->as_root && !streq(node->text, "caller"))
        return fail_input(err, "%s: 'user' is root or caller, not '%.64s'", node->origin,
                          node->text);
    return 0;
}

static int read_limits(struct pool *pool, struct profile *profile, const struct node *node,
                       struct error *err)
{
    (void)pool;
    return limits_read(&profile->limits, node, err);
}

static int read_snapshot(struct pool *pool, struct profile *profile, const struct node *node,
                         struct error *err)
{
    (void)pool;
    profile->snapshot = node->text;
    return node_expect_text(node, err);
}

static int read_description(struct pool *pool, struct profile *profile, const struct node *node,
                            struct error *err)
{
    (void)pool;
    (void)profile;
    return node_expect_text(node, err);
}

static const struct section {
    const char *key;
    int (*read)(struct pool *pool, struct profile *profile, const struct node *node,
                struct error *err);
} sections[] = {
    {"$schema", NULL},
    {"version", NULL},
    {"extends", NULL},
    {"description", read_description},
    {"target", read_target},
    {"exact", read_exact},
    {"no_exits", read_no_exits},
    {"filesystem", read_filesystem},
    {"user", read_user},
    {"env", read_env},
    {"tools", read_tools},
    {"limits", read_limits},
    {"snapshot", read_snapshot},
    {"network", NULL},
    {"credentials", NULL},
    {"actions", read_commands},
    {"home", reach_read},
    {"devices", reach_read},
    {"publish", reach_read},
    {"respond", NULL},
    {"clipboard", read_clipboard},
};

int profile_apply(struct pool *pool, struct profile *profile, const struct node *document,
                  struct error *err)
{
    /* First, since a later version may have keys that this one does not know. */
    const struct node *version = node_find(document, "version");
    if (version && (version->kind != NODE_TEXT ||
                    !streq(version->text, pool_format(pool, "%d", PROFILE_VERSION))))
        return fail_input(err, "%s: this astbox reads only profiles of version %d", version->origin,
                          PROFILE_VERSION);

    const char *keys[COUNT(sections) + 1] = {NULL};
    for (size_t i = 0; i < COUNT(sections); i++)
        keys[i] = sections[i].key;
    if (node_expect_map(document, keys, err) < 0)
        return -1;
    array_each(section, sections) {
        const struct node *node = node_find(document, section->key);
        if (node && section->read && section->read(pool, profile, node, err) < 0)
            return -1;
    }
    return 0;
}
