/* The settings that a snapshot may hold: those that say where packages come from. An archive is
 * held to the same lists, so it can set nothing else in a sandbox. */
#pragma once

#include "common/base.h"

#define NPM_FILE ".npmrc"
#define CARGO_FILE ".cargo/config.toml"

/* ENTRY is NAME=VALUE. */
bool is_known_variable(const char *entry);
/* LINE is "KEY = VALUE", for the file at PATH in the home. */
bool is_known_line(const char *path, const char *line);
