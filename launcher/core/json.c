#include "launcher/core/json.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/text.h"

void json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        out_of_memory();
}

void json_add(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        out_of_memory();
}

const char *json_text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_text_of(json_object_get(object, key));
}

void json_release(json_t **value)
{
    json_decref(*value);
    *value = NULL;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    SCOPED(buf_free) struct buf valid = {0};
    text_repair(&valid, text);
    return json_string(buf_text(&valid));
}

json_t *json_texts(const strings *list)
{
    json_t *array = json_array();
    list_each(text, *list)
        json_add(array, json_text(*text));
    return array;
}

json_t *json_time(int64_t wall_ns, int decimals)
{
    struct tm parts = {0};
    char seconds[32] = "";
    char fraction[16] = "";
    (void)gmtime_r(&(time_t){wall_ns / NS_PER_SECOND}, &parts);
    (void)strftime(seconds, sizeof seconds, "%FT%T", &parts);
    (void)snprintf(fraction, sizeof fraction, ".%09d", (int)(wall_ns % NS_PER_SECOND));
    return json_sprintf("%s%.*sZ", seconds, decimals > 0 ? decimals + 1 : 0, fraction);
}

static int append(const char *bytes, size_t length, void *out)
{
    buf_add_n(out, bytes, length);
    return 0;
}

/* In ASCII, since JSON leaves some characters unescaped that a terminal would act on. */
void json_render(struct buf *out, const json_t *value)
{
    if (json_dump_callback(value, append, out,
                           JSON_INDENT(2) | JSON_REAL_PRECISION(12) | JSON_ENSURE_ASCII) < 0)
        out_of_memory();
    buf_add_char(out, '\n');
}

void json_put_text(json_t *object, const char *key, const char *value)
{
    SCOPED_JSON repaired = json_text(key);
    json_put(object, json_text_of(repaired), json_text(value));
}
