/* What a sandbox is shown in place of a .env file: its keys, with the values that are plainly
 * harmless, and a placeholder for each of the others. It is written afresh, so nothing else of the
 * file gets through. */
#pragma once

#include "common/buf.h"
#include "common/pool.h"

enum {
    DOTENV_MAX_BYTES = 256 * 1024,
    DOTENV_MAX_KEYS = 2000,
};

/* Appends the mask for TEXT. A key that FIXED sets, as NAME=VALUE, gets that value: a program that
 * loads the file over its environment must not lose what astbox put there. */
void dotenv_redact(const char *text, const strings *fixed, struct buf *out);
