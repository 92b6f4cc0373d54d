#include "programs/snapshot/protocol/sha256.h"

#include <openssl/evp.h>

void sha256_of(const void *bytes, size_t length, uint8_t digest[SHA256_BYTES])
{
    if (!EVP_Digest(bytes, length, digest, NULL, EVP_sha256(), NULL))
        out_of_memory();
}

struct sha256_text sha256_to_hex(const uint8_t digest[SHA256_BYTES])
{
    struct sha256_text hex = {""};
    for (size_t i = 0; i < SHA256_DIGITS; i++)
        hex.text[i] = "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return hex;
}

struct sha256_text sha256_text_of(const void *bytes, size_t length)
{
    uint8_t digest[SHA256_BYTES];
    sha256_of(bytes, length, digest);
    return sha256_to_hex(digest);
}
