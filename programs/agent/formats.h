/* Settings files as JSON values, whatever their format. Comments and layout are lost. */
#pragma once

#include <jansson.h>

#include "common/buf.h"

/* TEXT has no byte-order mark and no NUL. These return NULL, and set *LINE, if it is not valid. No
 * more is said, as the text near a mistake may be a secret. */
json_t *jsonc_read(const char *text, int *line);
json_t *yaml_read(const char *text, int *line);
/* A number or a date becomes a string of a NUL and then its spelling, which toml_write restores. */
json_t *toml_read(const char *text, int *line);

/* JSON serves as YAML too. */
void jsonc_write(struct buf *out, json_t *settings);
void toml_write(struct buf *out, json_t *settings);
