/* The `agent` section of a profile. */
#include "common/path.h"
#include "launcher/modules/agent/parts.h"

static int read_texts(const struct key_input *input, const struct node *node, strings *texts)
{
    node_list items = node_items(node);
    list_each(item, items) {
        if (node_expect_text(item, input->err) < 0)
            return -1;
        list_add(input->pool, *texts, item->text);
    }
    return 0;
}

static int parse_command(void *data, const struct key_input *input)
{
    struct agent *self = data;
    self->command = (strings){0};
    if (read_texts(input, input->node, &self->command) < 0)
        return -1;
    if (self->command.count == 0 || self->command.count > AGENT_MAX_WORDS ||
        !*self->command.items[0])
        return fail_input(input->err, "%s: 'command' is a program and up to %d arguments",
                          input->node->origin, AGENT_MAX_WORDS - 1);
    self->name = path_name(self->command.items[0]);
    return 0;
}

static int read_path(const struct key_input *input, const struct node *node, const char **path)
{
    if (node_expect_text(node, input->err) < 0)
        return -1;
    const char *tidy = starts_with(node->text, "~/") ? path_tidy(input->pool, node->text + 1) : "";
    if (!path_is_plain(tidy) || streq(tidy, "/"))
        return fail_input(input->err, "%s: '%.64s' must lie in the home, as ~/.agent/skills does",
                          node->origin, node->text);
    *path = tidy + 1;
    return 0;
}

static int parse_read(void *data, const struct key_input *input)
{
    struct agent *self = data;
    const char *path = NULL;
    if (read_path(input, input->node, &path) < 0)
        return -1;
    strings_add_once(input->pool, &self->read, path);
    return 0;
}

static int parse_moved(void *data, const struct key_input *input)
{
    struct agent *self = data;
    if (node_expect_map(input->node, NULL, input->err) < 0)
        return -1;
    list_each(entry, input->node->children) {
        node_list dirs = node_items(entry);
        list_each(dir, dirs) {
            struct moved_dir moved = {entry->key, ""};
            bool is_home = dir->kind == NODE_TEXT && streq(dir->text, "~/");
            if (!is_home && read_path(input, dir, &moved.dir) < 0)
                return -1;
            list_add(input->pool, self->moved, moved);
        }
    }
    return 0;
}

static json_t *to_json(const struct node *node)
{
    if (node->kind == NODE_NULL)
        return json_null();
    if (node->kind == NODE_TEXT) {
        json_t *value = json_loads(node->text, JSON_DECODE_ANY, NULL);
        if (json_is_boolean(value) || json_is_number(value))
            return value;
        json_decref(value);
        return json_text(node->text);
    }
    json_t *value = node->kind == NODE_MAP ? json_object() : json_array();
    list_each(child, node->children) {
        if (node->kind == NODE_MAP)
            json_put(value, child->key, to_json(child));
        else
            json_add(value, to_json(child));
    }
    return value;
}

/* As text, so that it lives in the pool. */
static int read_values(const struct key_input *input, const struct node *node, strings *values)
{
    if (!node)
        return 0;
    if (node_expect_map(node, NULL, input->err) < 0)
        return -1;
    SCOPED_JSON json = to_json(node);
    SCOPED(buf_free) struct buf text = {0};
    json_render(&text, json);
    list_add(input->pool, *values, pool_copy(input->pool, buf_text(&text)));
    return 0;
}

enum agent_format agent_format_of(const char *path)
{
    if (ends_with(path, ".json") || ends_with(path, ".jsonc"))
        return AGENT_FORMAT_JSON;
    if (ends_with(path, ".yaml") || ends_with(path, ".yml"))
        return AGENT_FORMAT_YAML;
    return ends_with(path, ".toml") ? AGENT_FORMAT_TOML : AGENT_FORMAT_TEXT;
}

static struct settings_file *settings_named(struct agent *self, struct pool *pool, const char *name)
{
    list_each(known, self->settings) {
        if (streq(known->file.name, name))
            return known;
    }
    list_add(pool, self->settings,
             (struct settings_file){{agent_format_of(name), .name = name}, false});
    return &self->settings.items[self->settings.count - 1];
}

/* An entry for a file that an earlier profile has named adds to that one's. */
static int parse_settings(void *data, const struct key_input *input)
{
    static const char *const fields[] = {"path", "keep", "drop", "set", NULL};
    node_list entries = node_items(input->node);
    list_each(entry, entries) {
        if (entry->kind != NODE_TEXT && node_expect_map(entry, fields, input->err) < 0)
            return -1;
        const struct node *path = entry->kind == NODE_TEXT ? entry : node_find(entry, "path");
        const char *name = "";
        if (path && read_path(input, path, &name) < 0)
            return -1;
        if (agent_format_of(name) == AGENT_FORMAT_TEXT)
            return fail_input(input->err,
                              "%s: settings need a 'path' that ends in .json, .jsonc, .toml, .yaml "
                              "or .yml; list any other file under 'read'",
                              entry->origin);
        struct settings_file *settings = settings_named(data, input->pool, name);
        const struct node *keep = node_find(entry, "keep");
        if (read_texts(input, keep, &settings->file.keep) < 0 ||
            read_texts(input, node_find(entry, "drop"), &settings->file.drop) < 0 ||
            read_values(input, node_find(entry, "set"), &settings->file.set) < 0)
            return -1;
        if (keep)
            settings->ignores_the_users = settings->file.keep.count == 0;
    }
    return 0;
}

const struct key agent_keys[] = {
    {"agent.command", .form = KEY_TREE, .parse = parse_command},
    {"agent.install", .form = KEY_TEXT, .offset = offsetof(struct agent, install)},
    {"agent.resume", .form = KEY_TEXT, .offset = offsetof(struct agent, resume)},
    {"agent.read", .form = KEY_LIST, .parse = parse_read},
    {"agent.settings", .form = KEY_TREE, .parse = parse_settings},
    {"agent.moved_by", .form = KEY_TREE, .parse = parse_moved},
    {0},
};
