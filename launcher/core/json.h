/* Making, reading and writing JSON, whatever it is about. */
#pragma once

#include <jansson.h>

#include "common/buf.h"
#include "common/pool.h"

json_t *json_text(const char *text); /* NULL becomes null, and stray bytes \xNN */
json_t *json_texts(const strings *list);
/* In UTC, as RFC 3339 has it, with at most 9 DECIMALS of a second. */
json_t *json_time(int64_t wall_ns, int decimals);

/* These take over VALUE. */
void json_put(json_t *object, const char *key, json_t *value);
void json_add(json_t *array, json_t *value);

/* Either may hold stray bytes. VALUE may be NULL. */
void json_put_text(json_t *object, const char *key, const char *value);

/* These give "" for what is missing, or is no text. */
const char *json_text_of(const json_t *value);
const char *json_text_at(const json_t *object, const char *key);

#define json_each(item, array) \
    for (size_t item##_at = 0; ((item) = json_array_get(array, item##_at)); item##_at++)

void json_release(json_t **value);
#define SCOPED_JSON SCOPED(json_release) json_t *

void json_render(struct buf *out, const json_t *value);
