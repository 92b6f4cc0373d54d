/* TOML, for which the distributions have no library in C. The tool whose file it is has judged it
 * already, so this finds the values of a valid file, and does not look for every fault. */
#include <ctype.h>
#include <stdlib.h>

#include "common/ini.h"
#include "programs/settings/formats.h"

struct reader {
    struct pool *pool;
    const char *at;
};

static bool take(struct reader *reader, const char *word)
{
    bool is_there = starts_with(reader->at, word);
    reader->at += is_there ? strlen(word) : 0;
    return is_there;
}

static void skip_blanks(struct reader *reader)
{
    reader->at += strspn(reader->at, INI_BLANKS);
}

static void skip_empty_lines(struct reader *reader)
{
    do {
        skip_blanks(reader);
        if (*reader->at == '#')
            reader->at += strcspn(reader->at, "\n");
    } while (take(reader, "\n"));
}

/* After a backslash. The escapes that matter are JSON's; the rest stay as they are written. */
static void read_escape(struct reader *reader, struct buf *text)
{
    if (reader->at[strspn(reader->at, INI_BLANKS)] == '\n') {
        reader->at += strspn(reader->at, INI_BLANKS "\n");
        return;
    }
    int length = (int)strnlen(reader->at, *reader->at == 'u' ? strlen("u0000") : 1);
    json_auto_t *decoded = json_loads(pool_format(reader->pool, "\"\\%.*s\"", length, reader->at),
                                      JSON_DECODE_ANY, NULL);
    buf_add(text, decoded ? json_string_value(decoded) : "\\");
    reader->at += decoded ? length : 0;
}

static const char *read_string(struct reader *reader)
{
    SCOPED(buf_free) struct buf text = {0};
    char quote = *reader->at;
    const char *triple = quote == '"' ? "\"\"\"" : "'''";
    bool is_long = take(reader, triple);
    if (!is_long)
        reader->at++;
    else if (!take(reader, "\n"))
        (void)take(reader, "\r\n");
    while (is_long ? !starts_with(reader->at, triple) || reader->at[strlen(triple)] == quote
                   : *reader->at != quote) {
        if (!*reader->at || (!is_long && *reader->at == '\n'))
            return NULL;
        if (quote == '"' && take(reader, "\\"))
            read_escape(reader, &text);
        else
            buf_add_char(&text, *reader->at++);
    }
    reader->at += is_long ? strlen(triple) : 1;
    return pool_copy(reader->pool, buf_text(&text));
}

static const char *read_name(struct reader *reader)
{
    skip_blanks(reader);
    const char *start = reader->at;
    if (*start == '"' || *start == '\'')
        return read_string(reader);
    while (isalnum((unsigned char)*reader->at) || *reader->at == '-' || *reader->at == '_')
        reader->at++;
    return reader->at > start ? pool_copy_n(reader->pool, start, (size_t)(reader->at - start))
                              : NULL;
}

/* The table called NAME in TABLE, made if need be. Of an array of tables, it is the last. */
static json_t *enter(json_t *table, const char *name)
{
    if (!json_object_get(table, name))
        json_object_set_new(table, name, json_object());
    json_t *inner = json_object_get(table, name);
    if (json_is_array(inner))
        inner = json_array_get(inner, json_array_size(inner) - 1);
    return json_is_object(inner) ? inner : NULL;
}

/* Reads a dotted key, and returns its last name. *TABLE becomes the table that holds that. */
static const char *read_key(struct reader *reader, json_t **table, int *depth)
{
    for (const char *name = NULL; ++*depth < SETTINGS_MAX_DEPTH && (name = read_name(reader));) {
        skip_blanks(reader);
        if (!take(reader, "."))
            return name;
        if (!(*table = enter(*table, name)))
            break;
    }
    return NULL;
}

static json_t *read_value(struct reader *reader, int depth);

static bool read_pair(struct reader *reader, json_t *table, int depth)
{
    const char *name = read_key(reader, &table, &depth);
    return name && take(reader, "=") &&
           json_object_set_new(table, name, read_value(reader, depth)) == 0;
}

/* Fills an array or an inline table, up to its END. */
static json_t *read_items(struct reader *reader, json_t *items, const char *end, int depth)
{
    for (skip_empty_lines(reader); !take(reader, end); skip_empty_lines(reader)) {
        bool is_read = json_is_object(items)
                           ? read_pair(reader, items, depth)
                           : json_array_append_new(items, read_value(reader, depth + 1)) == 0;
        skip_empty_lines(reader);
        if (!is_read || !(take(reader, ",") || starts_with(reader->at, end))) {
            json_decref(items);
            return NULL;
        }
    }
    return items;
}

/* As 1_000, 0xff, 1.50 or true. A date becomes a string. */
static json_t *bare_value(const char *text)
{
    SCOPED(buf_free) struct buf digits = {0};
    for (const char *at = text + (*text == '+'); *at; at++)
        buf_add_n(&digits, at, *at != '_');
    if (starts_with(text, "0x"))
        return json_integer(strtoll(buf_text(&digits), NULL, 16));
    json_auto_t *number = json_loads(buf_text(&digits), JSON_DECODE_ANY, NULL);
    return json_is_number(number) ? json_incref(number) : format_bare_value(text);
}

static json_t *read_value(struct reader *reader, int depth)
{
    skip_blanks(reader);
    const char *start = reader->at;
    if (depth >= SETTINGS_MAX_DEPTH)
        return NULL;
    if (*start == '"' || *start == '\'')
        return json_string(read_string(reader));
    if (take(reader, "["))
        return read_items(reader, json_array(), "]", depth);
    if (take(reader, "{"))
        return read_items(reader, json_object(), "}", depth);
    size_t length = strcspn(start, ",]}#\n");
    reader->at += length;
    return length > 0 ? bare_value(ini_trim(reader->pool, start, length)) : NULL;
}

/* After a "[". Returns the table that the next pairs go in. */
static json_t *read_header(struct reader *reader, json_t *table)
{
    bool is_array = take(reader, "[");
    const char *name = read_key(reader, &table, &(int){0});
    if (!name || !take(reader, is_array ? "]]" : "]"))
        return NULL;
    if (is_array && !json_object_get(table, name))
        json_object_set_new(table, name, json_array());
    if (is_array && json_array_append_new(json_object_get(table, name), json_object()) < 0)
        return NULL;
    return enter(table, name);
}

static json_t *read_toml(struct pool *pool, const char *text, size_t *line)
{
    struct reader reader = {pool, text};
    json_t *top = json_object();
    json_t *table = top;
    for (skip_empty_lines(&reader); *reader.at; skip_empty_lines(&reader)) {
        if (take(&reader, "[") ? (table = read_header(&reader, top)) != NULL
                               : read_pair(&reader, table, 0))
            continue;
        for (*line = 1; text < reader.at; text++)
            *line += *text == '\n';
        json_decref(top);
        return NULL;
    }
    return top;
}

static bool holds_tables(const json_t *value)
{
    size_t tables = 0;
    while (json_is_object(json_array_get(value, tables)))
        tables++;
    return json_is_object(value) || (tables > 0 && tables == json_array_size(value));
}

static void write_inline(struct buf *out, json_t *value)
{
    if (!json_is_array(value) && !json_is_object(value)) {
        format_add_json(out, value);
        return;
    }
    buf_add_char(out, json_is_array(value) ? '[' : '{');
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_add(out, i > 0 ? ", " : "");
        write_inline(out, json_array_get(value, i));
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        buf_add(out, at != json_object_iter(value) ? ", " : "");
        format_add_key(out, json_object_iter_key(at), "-_");
        buf_add(out, " = ");
        write_inline(out, json_object_iter_value(at));
    }
    buf_add_char(out, json_is_array(value) ? ']' : '}');
}

/* HEADER holds the table's dotted name. */
static void write_table(struct buf *out, json_t *table, struct buf *header)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(table, key, value)
    {
        if (holds_tables(value))
            continue;
        format_add_key(out, key, "-_");
        buf_add(out, " = ");
        write_inline(out, value);
        buf_add_char(out, '\n');
    }
    size_t outer = header->length;
    json_object_foreach(table, key, value)
    {
        buf_add(header, outer ? "." : "");
        format_add_key(header, key, "-_");
        if (json_is_object(value)) {
            buf_format(out, "[%s]\n", header->data);
            write_table(out, value, header);
        }
        for (size_t i = 0, count = holds_tables(value) ? json_array_size(value) : 0; i < count;
             i++) {
            buf_format(out, "[[%s]]\n", header->data);
            write_table(out, json_array_get(value, i), header);
        }
        buf_resize(header, outer);
    }
}

static void write_toml(struct buf *out, json_t *settings)
{
    SCOPED(buf_free) struct buf header = {0};
    write_table(out, settings, &header);
}

const struct format format_toml = {"toml", read_toml, write_toml};
