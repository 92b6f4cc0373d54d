/* Tells what looks like a secret, by policies/secrets.list. The launcher uses it to remove
 * secrets and the probe to find any that are left. */
#pragma once

#include "common/base.h"

/* A value that starts with this is a placeholder for a credential. */
#define SECRET_PLACEHOLDER_PREFIX "astbox-placeholder-"

/* ENTRY is NAME=VALUE. */
bool secret_in_variable(const char *entry);
bool secret_in_value(const char *value);

/* Finds the first "user:password@" or "token@" in a URL within TEXT. Returns its start and sets
 * *LENGTH, or returns NULL. A plain user name, as in ssh://git@host, is not a login. */
const char *secret_find_login(const char *text, size_t *length);
