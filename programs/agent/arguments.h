/* Nothing marks a bare argument as a password, so only those that are plainly none are kept. */
#pragma once

#include <jansson.h>

/* ARGUMENTS is a list that has been scrubbed word by word. With a NULL PROGRAM, that comes first in
 * the list. */
void arguments_keep_harmless(const char *program, json_t *arguments);
