#include <yaml.h>

#include "programs/agent/formats.h"
#include "programs/agent/protocol.h"

enum {
    MAX_NODES = 100000 /* with every use of an alias counted anew */
};

struct loader {
    yaml_document_t document;
    size_t nodes;
    int line;
};

static json_t *load_scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return json_string(text);
    if (!*text || streq(text, "~"))
        return json_null();
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_boolean(strcasecmp(text, "true") == 0);
    json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    return number ? number : json_string(text);
}

static json_t *load_node(struct loader *loader, int index, int depth);

static json_t *load_list(struct loader *loader, const yaml_node_t *node, int depth)
{
    json_t *list = json_array();
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++) {
        if (json_array_append_new(list, load_node(loader, *item, depth + 1)) < 0)
            return NULL;
    }
    return list;
}

static json_t *load_map(struct loader *loader, const yaml_node_t *node, int depth)
{
    json_t *map = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&loader->document, pair->key);
        json_t *value = load_node(loader, pair->value, depth + 1);
        if (key->type != YAML_SCALAR_NODE || !value)
            return NULL;
        const char *name = (const char *)key->data.scalar.value;
        if ((streq(name, "<<") ? json_object_update_missing(map, value)
                               : json_object_set(map, name, value)) < 0)
            return NULL;
    }
    return map;
}

static json_t *load_node(struct loader *loader, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(&loader->document, index);
    loader->line = (int)node->start_mark.line + 1;
    if (depth > AGENT_MAX_DEPTH || ++loader->nodes > MAX_NODES)
        return NULL;
    if (node->type == YAML_SCALAR_NODE)
        return load_scalar(node);
    return node->type == YAML_SEQUENCE_NODE ? load_list(loader, node, depth)
                                            : load_map(loader, node, depth);
}

json_t *yaml_read(const char *text, int *line)
{
    yaml_parser_t parser;
    struct loader loader = {0};
    json_t *settings = NULL;
    if (!yaml_parser_initialize(&parser))
        out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    if (yaml_parser_load(&parser, &loader.document)) {
        settings = yaml_document_get_root_node(&loader.document) ? load_node(&loader, 1, 0)
                                                                 : json_object();
        yaml_document_delete(&loader.document);
    } else {
        loader.line = (int)parser.problem_mark.line + 1;
    }
    yaml_parser_delete(&parser);
    *line = loader.line;
    return json_is_null(settings) ? json_object() : settings;
}
