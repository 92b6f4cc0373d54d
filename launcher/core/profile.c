#include "launcher/core/profile.h"

#include "common/path.h"
#include "launcher/core/module.h"

static int parse_target(void *profile, const struct key_input *input)
{
    return profile_set_target(profile, (struct setting){input->node->text, input->node->origin},
                              input->err);
}

static int parse_workspace(void *self, const struct key_input *input)
{
    (void)self;
    input->profile->workspace = input->node->text;
    return 0;
}

static int parse_nothing(void *self, const struct key_input *input)
{
    (void)self;
    (void)input;
    return 0;
}

/* library.c reads `extends`, and profile_apply `version`. */
static const struct key profile_keys[] = {
    {"$schema", .form = KEY_TREE, .parse = parse_nothing},
    {"version", .form = KEY_TREE, .parse = parse_nothing},
    {"extends", .form = KEY_TREE, .parse = parse_nothing},
    {"description", .form = KEY_TEXT, .parse = parse_nothing},
    {"target", "--target", "-t", "FINGERPRINT",
     "the levels to build and prove, or AISI's T0.H1.N2; other layers keep theirs", KEY_TEXT,
     .parse = parse_target},
    {"exact", "--exact", .help = "a named layer must measure exactly its level", KEY_SWITCH,
     .offset = offsetof(struct profile, exact)},
    {"no_exits", "--no-exits", .help = "the target is met only if there is no way out", KEY_SWITCH,
     .offset = offsetof(struct profile, no_exits)},
    {NULL, "--workspace", "-w", "DIR", "the writable folder (default: the current one)", KEY_TEXT,
     .parse = parse_workspace},
    {NULL, "--wide-workspace", .help = "accept the home or / as the workspace, and its lower score",
     KEY_SWITCH, .offset = offsetof(struct profile, wide_workspace)},
    {0},
};

static void add_keys(struct pool *pool, key_list *list, const struct key *keys, void *self)
{
    for (const struct key *key = keys; key && (key->name || key->flag); key++)
        list_add(pool, *list, (struct bound_key){key, self});
}

struct profile *profile_new(struct pool *pool, const struct module *const *modules)
{
    struct profile *profile = pool_alloc(pool, sizeof *profile);
    *profile = (struct profile){.target = fingerprint_blank(), .defaults = fingerprint_blank()};
    add_keys(pool, &profile->keys, profile_keys, profile);
    for (; *modules; modules++) {
        const struct module *module = *modules;
        void *self = pool_alloc(pool, module->size);
        if (module->initial)
            memcpy(self, module->initial, module->size);
        list_add(pool, profile->modules, (struct module_instance){module, self, false});
        add_keys(pool, &profile->keys, module->keys, self);
    }
    return profile;
}

void *modules_find(const module_list *modules, const struct module *module)
{
    const struct module_instance *instance = modules->items;
    while (instance->module != module)
        instance++;
    return instance->self;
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
        profile->is_suggested[layer] = false;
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

int profile_firm_level(const struct profile *profile, enum layer layer)
{
    return profile->is_suggested[layer] && !profile->exact ? DASH : profile->target.strength[layer];
}

const char *key_project_path(const struct key_input *input, const char *path)
{
    const char *base = input->profile->grant_base;
    return base && !strchr("/~", path[0]) ? path_join(input->pool, base, path) : path;
}

static int store_value(const struct bound_key *bound, const struct key_input *input)
{
    const struct key *key = bound->key;
    const struct node *node = input->node;
    if ((key->form == KEY_TEXT || key->form == KEY_LIST) && node_expect_text(node, input->err) < 0)
        return -1;
    if (key->parse)
        return key->parse(bound->self, input);

    void *field = (char *)bound->self + key->offset;
    if (key->form == KEY_SWITCH)
        return node_get_bool(node, field, input->err);
    struct setting setting = {node->text, node->origin};
    if (key->form == KEY_LIST)
        list_add(input->pool, *(setting_list *)field, setting);
    else
        *(struct setting *)field = setting;
    return 0;
}

static int apply_key(const struct bound_key *bound, struct key_input input)
{
    input.key = bound->key;
    node_list values =
        bound->key->form == KEY_LIST ? node_items(input.node) : (node_list){input.node, 1};
    list_each(value, values) {
        input.node = value;
        if (store_value(bound, &input) < 0)
            return -1;
    }
    return 0;
}

/* People write a flag's name for a key that is in a section, as `allow` for `network.allow`. */
static int check_flag_names(const key_list *keys, const strings *names, const struct node *document,
                            struct error *err)
{
    for (size_t i = 0; document->kind == NODE_MAP && i < document->children.count; i++) {
        const struct node *child = &document->children.items[i];
        const char *word = child->key + strspn(child->key, "-");
        list_each(bound, *keys) {
            const char *name = bound->key->name;
            const char *dot = name ? strchr(name, '.') : NULL;
            if (dot && streq(dot + 1, word) && !strings_contain(names, child->key))
                return fail_input(err, "%s: unknown key '%.64s'; write it as %.*s: {%s: ...}",
                                  child->origin, child->key, (int)(dot - name), name, dot + 1);
        }
    }
    return 0;
}

/* Refuses an unknown key in MAP, which is the section PREFIX ("limits.") or, with "", the document.
 */
static int check_keys(struct pool *pool, const key_list *keys, const struct node *map,
                      const char *prefix, struct error *err)
{
    strings names = {0};
    list_each(bound, *keys) {
        const char *name = bound->key->name;
        if (name && starts_with(name, prefix)) {
            name += strlen(prefix);
            list_add(pool, names, pool_copy_n(pool, name, strcspn(name, ".")));
        }
    }
    if (names.count == 0)
        return 0;
    if ((!*prefix && check_flag_names(keys, &names, map, err) < 0) ||
        node_expect_map(map, names.items, err) < 0)
        return -1;
    list_each(child, map->children) {
        if (!*prefix &&
            check_keys(pool, keys, child, pool_format(pool, "%s.", child->key), err) < 0)
            return -1;
    }
    return 0;
}

static const struct node *find_node(struct pool *pool, const struct node *document,
                                    const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? node_find(node_find(document, pool_copy_n(pool, name, (size_t)(dot - name))),
                           dot + 1)
               : node_find(document, name);
}

int profile_apply(struct pool *pool, const struct host *host, struct profile *profile,
                  const struct node *document, const char *dir, struct error *err)
{
    /* First, since a later version may have keys that this one does not know. */
    const struct node *version = node_find(document, "version");
    if (version && (version->kind != NODE_TEXT ||
                    !streq(version->text, pool_format(pool, "%d", PROFILE_VERSION))))
        return fail_input(err, "%s: this astbox reads only profiles of version %d", version->origin,
                          PROFILE_VERSION);

    SCOPED(pool_free) struct pool scratch = {0};
    if (check_keys(&scratch, &profile->keys, document, "", err) < 0)
        return -1;
    list_each(bound, profile->keys) {
        const char *name = bound->key->name;
        const struct node *node = name ? find_node(&scratch, document, name) : NULL;
        if (node &&
            apply_key(bound, (struct key_input){pool, host, profile, NULL, node, dir, err}) < 0)
            return -1;
    }
    return 0;
}

int profile_apply_flag(struct pool *pool, const struct host *host, struct profile *profile,
                       const char *flag, const char *value, struct error *err)
{
    list_each(bound, profile->keys) {
        if (!bound->key->flag || !streq(bound->key->flag, flag))
            continue;
        const char *text = bound->key->form == KEY_SWITCH ? "true" : value;
        const struct node node = {NODE_TEXT, flag, flag, text, {0}};
        return apply_key(bound, (struct key_input){pool, host, profile, NULL, &node, NULL, err});
    }
    return fail_input(err, "there is no option %s", flag);
}

int profile_configure(struct pool *pool, const struct host *host, struct profile *profile,
                      struct error *err)
{
    profile->no_exits |= profile->aisi.no_exits;
    list_each(instance, profile->modules) {
        const struct module *module = instance->module;
        if (module->configure && module->configure(instance->self, pool, host, profile, err) < 0)
            return -1;
    }
    return 0;
}
