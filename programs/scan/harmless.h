/* Allow-lists for what a .env file's mask may show, by policies/secrets.list. */
#pragma once

#include "common/base.h"

/* Whether KEY reads as a name, and not as a piece of a secret that has an equals sign after it. */
bool harmless_key(const char *key, const char *value);

/* Whether VALUE, which is without its quotes, plainly tells nothing. Such a value needs no quotes,
 * and runs nothing in a shell. */
bool harmless_value(const char *key, const char *value);
