/* For astbox-proxy and astbox-snapshot. astbox itself does not load OpenSSL. */
#pragma once

#include "programs/snapshot/protocol/manifest.h"

void sha256_of(const void *bytes, size_t length, uint8_t digest[SHA256_BYTES]);
struct sha256_text sha256_to_hex(const uint8_t digest[SHA256_BYTES]);
struct sha256_text sha256_text_of(const void *bytes, size_t length);
