#include "launcher/core/document.h"

#include <jansson.h>
#include <stdlib.h>
#include <yaml.h>

#include "common/text.h"

struct reader {
    struct pool *pool;
    const char *name;
    const char *bytes;
    size_t length;
    yaml_parser_t parser;
    yaml_event_t event;
    struct error *err;
};

static const char *origin_of(struct reader *reader, size_t line_index)
{
    return pool_format(reader->pool, "%s:%zu", reader->name, line_index + 1);
}

/* What pasting or another format has left on LINE, which libyaml's message would not name. */
static const char *pitfall_in(const char *line, bool is_blamed)
{
    line += strspn(line, " ");
    if (*line == '\t' && is_blamed)
        return "YAML is indented with spaces, not with a tab";
    if (starts_with(line, "```"))
        return "this line is a Markdown code fence; remove it";
    if (starts_with(line, "//"))
        return "a comment starts with '#', not with '//'";
    if (*line != '#' && (starts_with(line, "\u00a0") || strstr(line, ":\u00a0")))
        return "this line has a no-break space; retype it as a plain one";
    return NULL;
}

/* libyaml may notice one only on a later line, so this moves *LINE_INDEX back to it. */
static const char *find_pitfall(const struct reader *reader, size_t *line_index)
{
    char *rest = pool_copy_n(reader->pool, reader->bytes, reader->length);
    for (size_t index = 0; rest && index <= *line_index; index++) {
        const char *pitfall = pitfall_in(strsep(&rest, "\n"), index == *line_index);
        if (pitfall) {
            *line_index = index;
            return pitfall;
        }
    }
    return NULL;
}

static int fail_syntax(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line;
    /* An encoding error comes with a byte offset and no line. */
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
        line += reader->bytes[i] == '\n';
    const char *origin = origin_of(reader, line);
    const char *problem = parser->problem ? parser->problem : "cannot be parsed";
    if (parser->error == YAML_READER_ERROR)
        return fail_input(reader->err, "%s: %s; save the file as UTF-8", origin, problem);
    const char *pitfall = find_pitfall(reader, &line);
    if (pitfall)
        return fail_input(reader->err, "%s: %s", origin_of(reader, line), pitfall);
    if (!parser->context)
        return fail_input(reader->err, "%s: %s", origin, problem);
    return fail_input(reader->err, "%s: %s, %s that starts on line %zu", origin, problem,
                      parser->context, parser->context_mark.line + 1);
}

static const char *tag_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return (const char *)event->data.scalar.tag;
    case YAML_SEQUENCE_START_EVENT:
        return (const char *)event->data.sequence_start.tag;
    case YAML_MAPPING_START_EVENT:
        return (const char *)event->data.mapping_start.tag;
    default:
        return NULL;
    }
}

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return fail_syntax(reader);
    /* `paths: !/admin` is a tag on nothing, and to pass over it would leave a rule with no paths.
     */
    const char *tag = tag_of(&reader->event);
    if (tag && !streq(tag, YAML_STR_TAG))
        return fail_input(reader->err,
                          "%s: YAML tags are not supported; quote a value that starts with '!'",
                          origin_of(reader, reader->event.start_mark.line));
    return 0;
}

static int read_scalar(struct reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return fail_input(reader->err, "%s: a value holds a NUL character", node->origin);
    /* YAML reads a lone ~ as null too, but in a profile it is the home. */
    bool null = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                (streq(text, "") || strcasecmp(text, "null") == 0);
    node->kind = null ? NODE_NULL : NODE_TEXT;
    node->text = pool_copy(reader->pool, null ? "" : text);
    return 0;
}

/* Reads a key of MAP into CHILD, and moves on to its value. */
static int read_key(struct reader *reader, const struct node *map, struct node *child)
{
    child->origin = origin_of(reader, reader->event.start_mark.line);
    if (reader->event.type != YAML_SCALAR_EVENT)
        return fail_input(reader->err, "%s: a key must be plain text", child->origin);
    if (read_scalar(reader, child) < 0)
        return -1;
    child->key = child->text;
    list_each(earlier, map->children) {
        if (streq(earlier->key, child->key))
            return fail_input(reader->err, "%s: repeated key '%.64s', first given at %s",
                              child->origin, child->key, earlier->origin);
    }
    return advance(reader);
}

static int read_node(struct reader *reader, struct node *node, int depth);

static int read_children(struct reader *reader, struct node *node, int depth)
{
    if (depth > DOCUMENT_MAX_DEPTH)
        return fail_input(reader->err, "%s: nested more than %d deep", node->origin,
                          DOCUMENT_MAX_DEPTH);
    while (advance(reader) == 0) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (node->children.count == DOCUMENT_MAX_ITEMS)
            return fail_input(reader->err, "%s: more than %d entries", node->origin,
                              DOCUMENT_MAX_ITEMS);
        struct node child = {.key = node->key};
        if (node->kind == NODE_MAP && read_key(reader, node, &child) < 0)
            return -1;
        if (read_node(reader, &child, depth) < 0)
            return -1;
        list_add(reader->pool, node->children, child);
    }
    return -1;
}

static int read_node(struct reader *reader, struct node *node, int depth)
{
    if (!node->origin)
        node->origin = origin_of(reader, reader->event.start_mark.line);
    switch (reader->event.type) {
    case YAML_SCALAR_EVENT:
        return read_scalar(reader, node);
    case YAML_SEQUENCE_START_EVENT:
        node->kind = NODE_LIST;
        return read_children(reader, node, depth + 1);
    case YAML_MAPPING_START_EVENT:
        node->kind = NODE_MAP;
        return read_children(reader, node, depth + 1);
    default:
        return fail_input(reader->err,
                          "%s: YAML aliases are not supported; use 'extends', or quote a value "
                          "that starts with '*'",
                          node->origin);
    }
}

static int read_stream(struct reader *reader, struct node *root)
{
    for (bool seen = false; advance(reader) == 0;) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (seen)
            return fail_input(reader->err, "%s: a second document starts here; a file holds one",
                              origin_of(reader, reader->event.start_mark.line));
        seen = true;
        root->origin = NULL;
        if (advance(reader) < 0 || read_node(reader, root, 0) < 0)
            return -1;
    }
    return -1;
}

static bool is_json(const char *bytes, size_t length)
{
    static const char mark[] = "\ufeff";
    size_t start =
        length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    json_t *value = json_loadb(bytes + start, length - start, JSON_DECODE_INT_AS_REAL, NULL);
    bool parsed = value;
    json_decref(value);
    return parsed;
}

/* The UTF-16 code unit that ESCAPE, as in \u00e9, stands for. */
static unsigned long code_unit(const char *escape)
{
    char digits[sizeof "00e9"] = "";
    memcpy(digits, escape + strlen("\\u"), sizeof digits - 1);
    return strtoul(digits, NULL, 16);
}

/* JSON escapes a character above U+FFFF as a surrogate pair, which libyaml refuses. This copies
 * valid JSON, where every backslash starts a whole escape, with YAML's \U in place of each pair. */
static void join_surrogates(struct buf *out, const char *json, size_t length)
{
    const size_t escape = strlen("\\ud83d");
    for (size_t at = 0; at < length;) {
        bool is_escape = json[at] == '\\';
        unsigned long high = is_escape && json[at + 1] == 'u' ? code_unit(json + at) : 0;
        if (high >= 0xd800 && high < 0xdc00) {
            unsigned long low = code_unit(json + at + escape);
            buf_format(out, "\\U%08lx", 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
            at += 2 * escape;
        } else {
            buf_add_n(out, json + at, is_escape ? 2 : 1);
            at += is_escape ? 2 : 1;
        }
    }
}

int document_parse(struct pool *pool, const char *name, const char *bytes, size_t length,
                   struct node *root, struct error *err)
{
    if (length > DOCUMENT_MAX_BYTES)
        return fail_input(err, "%s: larger than the limit of 1 MiB", name);
    SCOPED(buf_free) struct buf joined = {0};
    if (length > 0 && memmem(bytes, length, "\\u", strlen("\\u")) && is_json(bytes, length)) {
        join_surrogates(&joined, bytes, length);
        bytes = joined.data;
        length = joined.length;
    }
    struct reader reader = {
        .pool = pool, .name = name, .bytes = bytes, .length = length, .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        out_of_memory();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)bytes, length);
    *root = (struct node){.origin = origin_of(&reader, 0), .key = "the document"};
    int result = read_stream(&reader, root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return result;
}

static int fail_kind(const struct node *node, const char *wanted, struct error *err)
{
    static const char *const found[] = {
        [NODE_NULL] = "nothing",
        [NODE_TEXT] = "a single value",
        [NODE_LIST] = "a list",
        [NODE_MAP] = "a mapping",
    };
    return fail_input(err, "%s: expected %s for %.64s, found %s", node->origin, wanted, node->key,
                      found[node->kind]);
}

int node_expect_map(const struct node *node, const char *const *keys, struct error *err)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return fail_kind(node, "a mapping (key: value)", err);
    list_each(child, node->children) {
        const char *nearest = keys ? text_nearest(child->key, keys) : child->key;
        if (!streq(nearest, child->key))
            return fail_input(err, "%s: unknown key '%.64s'; the nearest valid key is '%s'",
                              child->origin, child->key, nearest);
    }
    return 0;
}

int node_expect_text(const struct node *node, struct error *err)
{
    return node->kind == NODE_TEXT ? 0 : fail_kind(node, "a single value", err);
}

int node_get_bool(const struct node *node, bool *value, struct error *err)
{
    static const char *const yes[] = {"true", "yes", "on", NULL};
    static const char *const no[] = {"false", "no", "off", NULL};
    if (node->kind != NODE_TEXT || !(text_matches(node->text, yes) || text_matches(node->text, no)))
        return fail_input(err, "%s: %s must be true or false", node->origin, node->key);
    *value = text_matches(node->text, yes);
    return 0;
}

const struct node *node_find(const struct node *map, const char *key)
{
    if (!map || map->kind != NODE_MAP)
        return NULL;
    list_each(child, map->children) {
        if (streq(child->key, key))
            return child->kind == NODE_NULL ? NULL : child;
    }
    return NULL;
}

node_list node_items(const struct node *node)
{
    if (!node || node->kind == NODE_NULL)
        return (node_list){0};
    if (node->kind == NODE_LIST)
        return (node_list){node->children.items, node->children.count};
    return (node_list){node, 1};
}
