#include "launcher/modules/audit/chain.h"

#include <sodium.h>

#define BEFORE_SIGNATURE ",\"signature\":\""
#define AFTER_SIGNATURE "\"}\n"

enum {
    SIGNATURE_DIGITS = 2 * crypto_sign_ed25519_BYTES
};

static struct digits to_hex(const unsigned char bytes[32])
{
    struct digits digits;
    sodium_bin2hex(digits.text, sizeof digits.text, bytes, sizeof digits.text / 2);
    return digits;
}

struct digits chain_start(void)
{
    return to_hex((const unsigned char[crypto_hash_sha256_BYTES]){0});
}

struct digits chain_link(const char *line, size_t length)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)line, length);
    return to_hex(hash);
}

struct digits chain_key_name(const struct public_key *key)
{
    return to_hex(key->bytes);
}

static void add_signature(struct buf *line, const unsigned char *signature)
{
    char digits[SIGNATURE_DIGITS + 1];
    sodium_bin2hex(digits, sizeof digits, signature, crypto_sign_ed25519_BYTES);
    buf_format(line, BEFORE_SIGNATURE "%s" AFTER_SIGNATURE, digits);
}

void chain_sign(struct buf *line, const struct signing_key *key)
{
    unsigned char signature[crypto_sign_ed25519_BYTES];
    buf_resize(line, line->length - strlen("}\n"));
    (void)crypto_sign_ed25519_detached(signature, NULL, (const unsigned char *)line->data,
                                       line->length, key->secret);
    add_signature(line, signature);
}

bool chain_is_signed(const char *line, size_t length, const struct public_key *key)
{
    size_t tail = strlen(BEFORE_SIGNATURE AFTER_SIGNATURE) + SIGNATURE_DIGITS;
    unsigned char signature[crypto_sign_ed25519_BYTES];
    if (length < tail)
        return false;
    size_t signed_length = length - tail;
    if (sodium_hex2bin(signature, sizeof signature, line + signed_length + strlen(BEFORE_SIGNATURE),
                       SIGNATURE_DIGITS, NULL, NULL, NULL) < 0)
        return false;
    /* Nothing signs the tail, so it may be written in only one way. */
    SCOPED(buf_free) struct buf expected = {0};
    add_signature(&expected, signature);
    return memcmp(line + signed_length, expected.data, tail) == 0 &&
           crypto_sign_ed25519_verify_detached(signature, (const unsigned char *)line,
                                               signed_length, key->bytes) == 0;
}
