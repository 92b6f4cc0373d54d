/* The formats in which tools keep their settings. Each is read into a tree of JSON values, and is
 * written afresh from one, so no comment or stray line of the original gets through. */
#pragma once

#include <jansson.h>

#include "common/buf.h"
#include "common/pool.h"

enum {
    SETTINGS_MAX_DEPTH = 16
};

struct format {
    const char *name;
    /* Returns an object, or YAML's list; or NULL, and the number of the line that is at fault. */
    json_t *(*read)(struct pool *pool, const char *text, size_t *line);
    void (*write)(struct buf *out, json_t *settings);
};

extern const struct format format_flat;   /* key=value, as in .npmrc */
extern const struct format format_ini;    /* with sections, as Python's configparser reads it */
extern const struct format format_spaced; /* key "value", as in Yarn 1's .yarnrc */
extern const struct format format_toml;
extern const struct format format_yaml;

/* A value that was written without quotes: a boolean, a number, or else a string. */
json_t *format_bare_value(const char *text);
/* Appends VALUE as JSON, which TOML and YAML read alike if it holds no object. */
void format_add_json(struct buf *out, const json_t *value);
/* Appends KEY, in quotes unless it has only letters, digits and PLAIN. */
void format_add_key(struct buf *out, const char *key, const char *plain);

/* Appends the lines of readline's TEXT that set a variable or bind a function. */
void inputrc_filter(struct pool *pool, const char *text, struct buf *out);
