/* The formats with one setting on a line, and what all formats share. */
#include <ctype.h>
#include <float.h>
#include <stdlib.h>

#include "common/ini.h"
#include "common/text.h"
#include "programs/settings/formats.h"

json_t *format_bare_value(const char *text)
{
    enum {
        MAX_DIGITS = 18
    };
    size_t digits = strspn(text, "0123456789");
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_boolean(strcasecmp(text, "true") == 0);
    if (digits > 0 && digits <= MAX_DIGITS && !text[digits])
        return json_integer(strtoll(text, NULL, 10));
    /* A version such as 3.10 is no number. */
    json_auto_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    SCOPED(buf_free) struct buf spelling = {0};
    if (json_is_number(number))
        format_add_json(&spelling, number);
    return spelling.data && streq(spelling.data, text) ? json_incref(number) : json_string(text);
}

static int append(const char *bytes, size_t length, void *out)
{
    buf_add_n(out, bytes, length);
    return 0;
}

void format_add_json(struct buf *out, const json_t *value)
{
    (void)json_dump_callback(value, append, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
}

void format_add_key(struct buf *out, const char *key, const char *plain)
{
    const char *end = key;
    while (*end && (isalnum((unsigned char)*end) || strchr(plain, *end)))
        end++;
    json_auto_t *quoted = *key && !*end ? NULL : json_string(key);
    if (quoted)
        format_add_json(out, quoted);
    else
        buf_add(out, key);
}

static json_t *value_of(struct pool *pool, const char *text)
{
    size_t length = 0;
    if (*text == '"' || *text == '\'')
        return json_string(ini_unquote(pool, text));
    while (text[length] && !(strchr(INI_BLANKS, text[length]) && strchr("#;", text[length + 1])))
        length++;
    return format_bare_value(ini_trim(pool, text, length));
}

static json_t *read_assignments(struct pool *pool, const char *text, const char *signs)
{
    json_t *top = json_object();
    strings lines = text_split(pool, text, "\r\n");
    if (strchr(signs, ' ')) {
        list_each(line, lines)
            *line += strspn(*line, INI_BLANKS);
    }
    assignments all = ini_parse(pool, &lines, signs);
    list_each(each, all) {
        if (*each->section && !json_is_object(json_object_get(top, each->section)))
            json_object_set_new(top, each->section, json_object());
        json_object_set_new(*each->section ? json_object_get(top, each->section) : top,
                            ini_unquote(pool, each->key), value_of(pool, each->value));
    }
    return top;
}

static json_t *read_flat(struct pool *pool, const char *text, size_t *line)
{
    *line = 0;
    return read_assignments(pool, text, "=");
}

static json_t *read_ini(struct pool *pool, const char *text, size_t *line)
{
    *line = 0;
    return read_assignments(pool, text, "=:");
}

static json_t *read_spaced(struct pool *pool, const char *text, size_t *line)
{
    *line = 0;
    return read_assignments(pool, text, " \t");
}

static void write_assignments(struct buf *out, json_t *settings)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(settings, key, value)
    {
        if (json_is_object(value)) {
            buf_format(out, "[%s]\n", key);
            write_assignments(out, value);
            continue;
        }
        buf_format(out, "%s=", key);
        if (json_is_string(value))
            buf_add(out, json_string_value(value));
        else
            format_add_json(out, value);
        buf_add_char(out, '\n');
    }
}

static void write_spaced(struct buf *out, json_t *settings)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(settings, key, value)
    {
        format_add_key(out, key, "-");
        buf_add_char(out, ' ');
        format_add_json(out, value);
        buf_add_char(out, '\n');
    }
}

const struct format format_flat = {"flat", read_flat, write_assignments};
const struct format format_ini = {"ini", read_ini, write_assignments};
const struct format format_spaced = {"spaced", read_spaced, write_spaced};
