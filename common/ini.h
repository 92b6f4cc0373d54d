/* Other programs' settings, in the style of INI or TOML. What is not understood is passed over. */
#pragma once

#include "common/pool.h"

#define INI_BLANKS " \t\r"

/* One "key = value". */
struct assignment {
    const char *section, *key, *value;
};
typedef LIST(struct assignment) assignments;

/* SIGNS are those that may end a key. With ':' among them, an indented line goes on with a value.
 */
assignments ini_parse(struct pool *pool, const strings *lines, const char *signs);
char *ini_trim(struct pool *pool, const char *text, size_t length);
const char *ini_unquote(struct pool *pool, const char *value);
