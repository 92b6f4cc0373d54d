/* The two encodings in which HTTP carries a credential. */
#pragma once

#include "common/pool.h"

char *encode_base64(struct pool *pool, const char *text);
/* Leaves a malformed escape as it is. */
char *decode_percent(struct pool *pool, const char *text);

/* The number that COUNT hexadecimal digits spell, or -1. It reads no further than a bad one. */
int decode_hex(const char *digits, size_t count);
bool is_unreserved(int byte);
