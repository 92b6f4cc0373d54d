#include <yaml.h>

#include "programs/settings/formats.h"

enum {
    MAX_NODES = 100000, /* since aliases can multiply them */
    INDENT = 2,
};

struct converter {
    yaml_document_t *document;
    size_t nodes;
};

/* Returns NULL for a null, and for what is beyond the limits. */
static json_t *convert(struct converter *converter, int index, int depth)
{
    yaml_node_t *node = yaml_document_get_node(converter->document, index);
    if (!node || depth > SETTINGS_MAX_DEPTH || ++converter->nodes > MAX_NODES)
        return NULL;
    if (node->type == YAML_SCALAR_NODE) {
        const char *text = (const char *)node->data.scalar.value;
        if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
            return json_string(text);
        return !*text || streq(text, "~") || streq(text, "null") ? NULL : format_bare_value(text);
    }
    if (node->type == YAML_SEQUENCE_NODE) {
        json_t *array = json_array();
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top && converter->nodes <= MAX_NODES; item++)
            json_array_append_new(array, convert(converter, *item, depth + 1));
        return array;
    }
    json_t *object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top && converter->nodes <= MAX_NODES; pair++) {
        json_auto_t *key = convert(converter, pair->key, depth + 1);
        json_auto_t *value = convert(converter, pair->value, depth + 1);
        if (json_is_string(key) && streq(json_string_value(key), "<<"))
            json_object_update_missing(object, value);
        else
            json_object_set(object, json_string_value(key), value);
    }
    return object;
}

/* libyaml takes time in the square of the depth, so that is looked at first. */
static bool is_shallow(const char *text, size_t *line)
{
    yaml_parser_t parser;
    yaml_event_t event;
    int depth = 0;
    if (!yaml_parser_initialize(&parser))
        out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    while (depth <= SETTINGS_MAX_DEPTH && yaml_parser_parse(&parser, &event) && event.type) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        *line = event.start_mark.line + 1;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return depth <= SETTINGS_MAX_DEPTH;
}

static json_t *read_yaml(struct pool *pool, const char *text, size_t *line)
{
    (void)pool;
    yaml_parser_t parser;
    yaml_document_t document;
    json_t *top = NULL;
    if (!is_shallow(text, line))
        return NULL;
    if (!yaml_parser_initialize(&parser))
        out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    if (yaml_parser_load(&parser, &document)) {
        json_auto_t *root = convert(&(struct converter){&document, 0}, 1, 0);
        top = json_is_object(root) || json_is_array(root) ? json_incref(root) : json_object();
        yaml_document_delete(&document);
    }
    *line = parser.problem_mark.line + 1;
    yaml_parser_delete(&parser);
    return top;
}

/* In block style, which is all that RubyGems and Bundler read. */
static void write_map(struct buf *out, json_t *map, int indent)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(map, key, value)
    {
        buf_format(out, "%*s", indent, "");
        format_add_key(out, key, "-_:/.");
        buf_add_char(out, ':');
        if (json_is_object(value)) {
            buf_add_char(out, '\n');
            write_map(out, value, indent + INDENT);
            continue;
        }
        for (size_t i = 0; i < json_array_size(value); i++) {
            buf_format(out, "\n%*s- ", indent, "");
            format_add_json(out, json_array_get(value, i));
        }
        if (json_array_size(value) == 0) {
            buf_add_char(out, ' ');
            format_add_json(out, value);
        }
        buf_add_char(out, '\n');
    }
}

static void write_yaml(struct buf *out, json_t *settings)
{
    write_map(out, settings, 0);
}

const struct format format_yaml = {"yaml", read_yaml, write_yaml};
