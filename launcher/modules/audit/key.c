#include "launcher/modules/audit/key.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"

enum {
    KEY_BYTES = 32, /* of a seed, and of a public key */
    MAX_PREFIX_BYTES = 16,
    MAX_PEM_BYTES = 4096,
};

/* By RFC 8410, the DER of an Ed25519 key is a constant and then its bytes. */
struct form {
    const char *label;
    const char *prefix;
    size_t prefix_length;
};

static const struct form private_form = {
    "PRIVATE KEY", "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16};
static const struct form public_form = {"PUBLIC KEY",
                                        "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12};

static void encode(struct buf *out, const struct form *form, const unsigned char *bytes)
{
    SCOPED(buf_free) struct buf der = {0};
    buf_add_n(&der, form->prefix, form->prefix_length);
    buf_add_n(&der, bytes, KEY_BYTES);
    buf_format(out, "-----BEGIN %s-----\n", form->label);
    size_t size = sodium_base64_encoded_len(der.length, sodium_base64_VARIANT_ORIGINAL);
    sodium_bin2base64(buf_reserve(out, size), size, (const unsigned char *)der.data, der.length,
                      sodium_base64_VARIANT_ORIGINAL);
    buf_resize(out, out->length + size - 1);
    buf_format(out, "\n-----END %s-----\n", form->label);
}

static bool decode(const char *pem, const struct form *form, unsigned char *bytes)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *begin = pool_format(&pool, "-----BEGIN %s-----", form->label);
    const char *text = strstr(pem, begin);
    if (!text)
        return false;
    text += strlen(begin);
    unsigned char *der = pool_alloc(&pool, MAX_PREFIX_BYTES + KEY_BYTES);
    size_t length = 0;
    if (sodium_base642bin(der, MAX_PREFIX_BYTES + KEY_BYTES, text, strcspn(text, "-"), " \t\r\n",
                          &length, NULL, sodium_base64_VARIANT_ORIGINAL) < 0 ||
        length != form->prefix_length + KEY_BYTES ||
        memcmp(der, form->prefix, form->prefix_length) != 0)
        return false;
    memcpy(bytes, der + form->prefix_length, KEY_BYTES);
    return true;
}

static int start_library(struct error *err)
{
    return sodium_init() < 0 ? fail(err, "cannot start libsodium") : 0;
}

int key_load(const char *state, struct signing_key *key, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf pem = {0};
    const char *path = path_join(&pool, state, KEY_FILE);
    unsigned char *seed = pool_alloc(&pool, KEY_BYTES);
    if (start_library(err) < 0)
        return -1;
    if (file_read(AT_FDCWD, path, MAX_PEM_BYTES, &pem) < 0)
        return fail_errno(err, "cannot read the key %s", path);
    if (!decode(buf_text(&pem), &private_form, seed))
        return fail(
            err, "%s is not an Ed25519 private key; restore it, or move it away to get a new one",
            path);
    (void)crypto_sign_ed25519_seed_keypair(key->public.bytes, key->secret, seed);
    return 0;
}

/* The file appears whole or not at all. If two runs make one at once, both use the first. */
static int create(const char *state, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf pem = {0};
    unsigned char *seed = pool_alloc(&pool, KEY_BYTES);
    randombytes_buf(seed, KEY_BYTES);
    encode(&pem, &private_form, seed);

    const char *path = path_join(&pool, state, KEY_FILE);
    char *draft = pool_format(&pool, "%s.XXXXXX", path);
    SCOPED_FD fd = mkostemp(draft, O_CLOEXEC);
    int result = 0;
    if (fd < 0 || fd_write_all(fd, pem.data, pem.length) < 0 || fsync(fd) < 0 ||
        (link(draft, path) < 0 && errno != EEXIST))
        result = fail_errno(err, "cannot make the key %s", path);
    if (fd >= 0)
        (void)unlink(draft);
    return result;
}

int key_obtain(const char *state, struct signing_key *key, struct error *err)
{
    if (key_load(state, key, err) == 0)
        return 0;
    return err->code != ENOENT || create(state, err) < 0 ? -1 : key_load(state, key, err);
}

void key_wipe(struct signing_key *key)
{
    explicit_bzero(key, sizeof *key);
}

int public_key_read(const char *path, struct public_key *key, struct error *err)
{
    SCOPED(buf_free) struct buf pem = {0};
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd_read_all(fd, MAX_PEM_BYTES, &pem) < 0)
        return fail_input_errno(err, "cannot read the key %s", path);
    if (!decode(buf_text(&pem), &public_form, key->bytes))
        return fail_input(err,
                          "%s is not an Ed25519 public key; 'astbox audit --public-key' prints it, "
                          "where the record was made",
                          path);
    return start_library(err);
}

void public_key_format(struct buf *out, const struct public_key *key)
{
    encode(out, &public_form, key->bytes);
}
