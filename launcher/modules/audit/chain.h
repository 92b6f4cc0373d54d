/* The hash chain that makes tampering evident. Each line holds the SHA-256 of the one before it,
 * and the last holds a signature of itself, which thus covers them all. Both work on bytes, never
 * on parsed JSON. */
#pragma once

#include "launcher/modules/audit/key.h"

/* Thirty-two bytes as hexadecimal digits. */
struct digits {
    char text[65];
};

/* The "prev" of the first line. */
struct digits chain_start(void);
/* The "prev" of the line after LINE. LINE includes its newline. */
struct digits chain_link(const char *line, size_t length);

struct digits chain_key_name(const struct public_key *key);

/* LINE is a JSON object and a newline. This adds a last member, "signature", which signs the bytes
 * before the comma that precedes it. */
void chain_sign(struct buf *line, const struct signing_key *key);
bool chain_is_signed(const char *line, size_t length, const struct public_key *key);
