/* TOML 1.1, for which the distributions that astbox supports have no C library. The reader is
 * lenient: it leaves the spelling of numbers and dates for the agent to judge. */
#include <ctype.h>

#include "common/encoding.h"
#include "programs/agent/formats.h"
#include "programs/agent/protocol.h"

#define BARE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

struct reader {
    const char *at;
    int depth;
};

static bool take(struct reader *reader, const char *token)
{
    reader->at += strspn(reader->at, " \t");
    if (!starts_with(reader->at, token))
        return false;
    reader->at += strlen(token);
    return true;
}

static bool take_line_end(struct reader *reader)
{
    if (take(reader, "#"))
        reader->at += strcspn(reader->at, "\n");
    return take(reader, "\n") || take(reader, "\r\n");
}

static void skip_blank_lines(struct reader *reader)
{
    while (take_line_end(reader))
        continue;
}

static void add_utf8(struct buf *text, int code)
{
    static const int leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_add_char(text, (char)(leads[rest] | code >> 6 * rest));
    while (rest-- > 0)
        buf_add_char(text, (char)(0x80 | ((code >> 6 * rest) & 0x3F)));
}

/* The reader is past the backslash. */
static bool read_escape(struct reader *reader, struct buf *text)
{
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\033\"\\";
    size_t blank = strspn(reader->at, " \t\r\n");
    if (blank > 0 || !*reader->at) {
        reader->at += blank;
        return memchr(reader->at - blank, '\n', blank);
    }
    const char *known = strchr(letters, *reader->at);
    if (*reader->at == 'U' && starts_with(reader->at + 1, "00"))
        reader->at += 2;
    size_t digits = *reader->at == 'x' ? 2 : *reader->at == 'u' ? 4 : *reader->at == '0' ? 6 : 0;
    int code = known ? meanings[known - letters] : digits ? decode_hex(reader->at + 1, digits) : -1;
    if (code <= 0 || code > 0x10FFFF)
        return false;
    add_utf8(text, code);
    reader->at += 1 + digits;
    return true;
}

static bool read_string(struct reader *reader, struct buf *text)
{
    const char triple[] = {*reader->at, *reader->at, *reader->at, '\0'};
    bool is_multiline = starts_with(reader->at, triple);
    const char *close = is_multiline ? triple : triple + 2;
    reader->at += strlen(close);
    if (is_multiline)
        reader->at += starts_with(reader->at, "\r\n") ? 2 : *reader->at == '\n';
    /* Up to two quotes may come just before the closing three. */
    while (!starts_with(reader->at, close) || (is_multiline && reader->at[3] == *close)) {
        char next = *reader->at;
        if (!next || (next == '\n' && !is_multiline))
            return false;
        reader->at++;
        if (next == '\\' && *close == '"') {
            if (!read_escape(reader, text))
                return false;
        } else if (next != '\r') {
            buf_add_char(text, next);
        }
    }
    reader->at += strlen(close);
    return true;
}

static bool read_name(struct reader *reader, struct buf *name)
{
    buf_free(name);
    reader->at += strspn(reader->at, " \t");
    if (*reader->at == '"' || *reader->at == '\'')
        return read_string(reader, name);
    buf_add_n(name, reader->at, strspn(reader->at, BARE));
    reader->at += name->length;
    return name->length > 0;
}

/* The table called NAME, which is made if need be, or the last of an array of tables. */
static json_t *enter_table(json_t *parent, const char *name)
{
    if (!json_object_get(parent, name))
        (void)json_object_set_new(parent, name, json_object());
    json_t *table = json_object_get(parent, name);
    if (json_is_array(table))
        table = json_array_get(table, json_array_size(table) - 1);
    return json_is_object(table) ? table : NULL;
}

/* Reads a dotted key. Returns the table that its last part, NAME, belongs in. */
static json_t *read_key(struct reader *reader, json_t *table, struct buf *name)
{
    while (table && ++reader->depth <= AGENT_MAX_DEPTH && read_name(reader, name)) {
        if (!take(reader, "."))
            return table;
        table = enter_table(table, buf_text(name));
    }
    return NULL;
}

static json_t *read_value(struct reader *reader);

static bool read_pair(struct reader *reader, json_t *table)
{
    SCOPED(buf_free) struct buf name = {0};
    int depth = reader->depth;
    table = read_key(reader, table, &name);
    bool is_read = table && !json_object_get(table, buf_text(&name)) && take(reader, "=") &&
                   json_object_set_new(table, buf_text(&name), read_value(reader)) == 0;
    reader->depth = depth;
    return is_read;
}

/* The rest of an array, or of an inline table. */
static json_t *read_items(struct reader *reader, json_t *items, const char *close)
{
    if (++reader->depth > AGENT_MAX_DEPTH)
        return NULL;
    for (bool may_go_on = true; skip_blank_lines(reader), !take(reader, close);) {
        if (!may_go_on ||
            (json_is_array(items) ? json_array_append_new(items, read_value(reader)) < 0
                                  : !read_pair(reader, items)))
            return NULL;
        skip_blank_lines(reader);
        may_go_on = take(reader, ",");
    }
    reader->depth--;
    return items;
}

static json_t *read_number_or_date(struct reader *reader)
{
    static const char spelling[] = BARE "+:.";
    const char *start = reader->at;
    const char *unsigned_part = start + (*start == '+' || *start == '-');
    if (!isdigit((unsigned char)*unsigned_part) && !starts_with(unsigned_part, "inf") &&
        !starts_with(unsigned_part, "nan"))
        return NULL;
    reader->at += strspn(start, spelling);
    if (reader->at - start == strlen("1979-05-27") && reader->at[0] == ' ' &&
        isdigit((unsigned char)reader->at[1]))
        reader->at += 1 + strspn(reader->at + 1, spelling);
    SCOPED(buf_free) struct buf text = {0};
    buf_add_char(&text, '\0');
    buf_add_n(&text, start, (size_t)(reader->at - start));
    return json_stringn(text.data, text.length);
}

static json_t *read_value(struct reader *reader)
{
    if (take(reader, "["))
        return read_items(reader, json_array(), "]");
    if (take(reader, "{"))
        return read_items(reader, json_object(), "}");
    if (take(reader, "true"))
        return json_true();
    if (take(reader, "false"))
        return json_false();
    if (*reader->at != '"' && *reader->at != '\'')
        return read_number_or_date(reader);
    SCOPED(buf_free) struct buf text = {0};
    return read_string(reader, &text) ? json_string(buf_text(&text)) : NULL;
}

/* The reader is past the first bracket. Returns the table that the next lines fill. */
static json_t *read_header(struct reader *reader, json_t *root)
{
    SCOPED(buf_free) struct buf name = {0};
    bool is_array = take(reader, "[");
    reader->depth = 0;
    json_t *parent = read_key(reader, root, &name);
    if (!parent || !take(reader, is_array ? "]]" : "]"))
        return NULL;
    if (is_array && !json_object_get(parent, buf_text(&name)))
        (void)json_object_set_new(parent, buf_text(&name), json_array());
    if (is_array &&
        json_array_append_new(json_object_get(parent, buf_text(&name)), json_object()) < 0)
        return NULL;
    return enter_table(parent, buf_text(&name));
}

json_t *toml_read(const char *text, int *line)
{
    struct reader reader = {text, 0};
    json_t *root = json_object();
    json_t *table = root;
    for (skip_blank_lines(&reader); *reader.at; skip_blank_lines(&reader)) {
        bool is_read = take(&reader, "[") ? (table = read_header(&reader, root)) != NULL
                                          : read_pair(&reader, table);
        if (is_read && (take_line_end(&reader) || !*reader.at))
            continue;
        for (*line = 1; text < reader.at; text++)
            *line += *text == '\n';
        return NULL;
    }
    return root;
}

static void write_string(struct buf *out, const char *text)
{
    buf_add_char(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            buf_format(out, "\\%c", *text == '\n' ? 'n' : *text);
        else if (iscntrl((unsigned char)*text))
            buf_format(out, "\\u%04x", (unsigned)*text);
        else
            buf_add_char(out, *text);
    }
    buf_add_char(out, '"');
}

static void write_name(struct buf *out, const char *name)
{
    if (*name && !name[strspn(name, BARE)])
        buf_add(out, name);
    else
        write_string(out, name);
}

static void write_value(struct buf *out, json_t *value);

static void write_pair(struct buf *out, const char *name, json_t *value)
{
    write_name(out, name);
    buf_add(out, " = ");
    write_value(out, value);
}

static void write_value(struct buf *out, json_t *value)
{
    const char *text = json_string_value(value);
    const char *name = NULL;
    json_t *item = NULL;
    size_t count = 0;
    if (json_is_array(value)) {
        buf_add_char(out, '[');
        json_array_foreach(value, count, item)
        {
            buf_add(out, count > 0 ? ", " : "");
            write_value(out, item);
        }
        buf_add_char(out, ']');
    } else if (json_is_object(value)) {
        buf_add_char(out, '{');
        json_object_foreach(value, name, item)
        {
            buf_add(out, count++ > 0 ? ", " : "");
            write_pair(out, name, item);
        }
        buf_add_char(out, '}');
    } else if (text && !*text && json_string_length(value) > 0) {
        buf_add(out, text + 1);
    } else if (text) {
        write_string(out, text);
    } else if (json_is_integer(value)) {
        buf_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else {
        buf_add(out, json_is_true(value) ? "true" : "false");
    }
}

static void write_table(struct buf *out, json_t *table, const char *path)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(table, name, value)
    {
        if (json_is_object(value))
            continue;
        write_pair(out, name, value);
        buf_add_char(out, '\n');
    }
    json_object_foreach(table, name, value)
    {
        if (!json_is_object(value))
            continue;
        SCOPED(buf_free) struct buf inner = {0};
        buf_format(&inner, "%s%s", path, *path ? "." : "");
        write_name(&inner, name);
        buf_format(out, "\n[%s]\n", inner.data);
        write_table(out, value, inner.data);
    }
}

void toml_write(struct buf *out, json_t *settings)
{
    write_table(out, settings, "");
}
