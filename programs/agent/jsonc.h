#pragma once

#include "programs/settings/formats.h"

/* JSON with comments and trailing commas. What it writes serves as YAML too. */
extern const struct format format_jsonc;
