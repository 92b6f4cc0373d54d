/* The Ed25519 key that seals records. Both halves are written as PEM, as OpenSSL writes them. */
#pragma once

#include <sodium/crypto_sign_ed25519.h>

#include "common/buf.h"
#include "common/error.h"

#define KEY_FILE "record.key"

struct public_key {
    unsigned char bytes[crypto_sign_ed25519_PUBLICKEYBYTES];
};

struct signing_key {
    struct public_key public;
    unsigned char secret[crypto_sign_ed25519_SECRETKEYBYTES];
};

/* Reads the key in the directory STATE. If there is none, err->code is ENOENT. */
int key_load(const char *state, struct signing_key *key, struct error *err);
/* The same, but makes one if there is none. */
int key_obtain(const char *state, struct signing_key *key, struct error *err);
void key_wipe(struct signing_key *key);

int public_key_read(const char *path, struct public_key *key, struct error *err);
void public_key_format(struct buf *out, const struct public_key *key);
