/* A snapshot's manifest: lines of printable ASCII, with tabs between their fields.
 *
 *     astbox-snapshot 1 DIGEST                       the SHA-256 of the rest of the head
 *     host       HOST:PORT
 *     variable   NAME=VALUE                          the package managers' settings
 *     file       PATH  LINE
 *     responses  COUNT  BYTES  LIST-SIZE  SHA-256    of the list
 *
 *     URL  METHOD  ACCEPT  RANGE  STATUS  SIZE  SHA-256  BLOCKS  NAME: VALUE...
 *
 * The head has the digest of the list, the list that of each body, and BLOCKS those of the blocks
 * of a long one. So a launch reads only the head, and a body is checked as it is sent. Nothing here
 * hashes. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/quantity.h"
#include "common/url.h"

#define MANIFEST_FORMAT "astbox-snapshot "
#define MANIFEST_VERSION "1 "
#define MAX_BODY_BYTES (UINT64_C(256) << 30)

enum {
    SHA256_BYTES = 32,
    SHA256_DIGITS = 2 * SHA256_BYTES,
    BLOCK_BYTES = 256 * 1024,
    MAX_SNAPSHOT_HOSTS = 64, /* as many as the run's CA can vouch for */
    MAX_RESPONSES = 250000,
    MAX_ENTRY_BYTES = 32 * 1024,
    MAX_LIST_BYTES = 256 * 1024 * 1024,
    MAX_MANIFEST_HEAD_BYTES = 64 * 1024,
};

struct sha256_text {
    char text[SHA256_DIGITS + 1];
};

bool is_sha256(const char *text);

/* One recorded response. */
struct entry {
    const char *url, *method;
    const char *accept, *range; /* as they were asked; empty if they were not, or did not matter */
    unsigned status;
    uint64_t size;
    const char *sha256; /* empty if there is no body */
    const char *blocks; /* names the object that holds each block's digest; empty with one block */
    strings fields;     /* "name: value", with the name in lower case */
};

/* LINE ends at a newline or a NUL. Anything that entry_format would not write is refused. */
bool entry_parse(struct pool *pool, const char *line, struct entry *entry);
void entry_format(struct buf *out, const struct entry *entry);
const char *entry_field(const struct entry *entry, const char *name); /* or NULL */
bool entry_origin(struct pool *pool, const struct entry *entry, struct destination *origin);
/* Whether a response's header is among those that are stored. NAME is in lower case. */
bool entry_keeps_field(const char *name);
bool is_printable(const char *text);

static inline uint64_t count_blocks(uint64_t size)
{
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

/* What tells package managers where their registries are. It holds no login. */
struct package_settings {
    strings variables; /* NAME=VALUE */
    strings lines;     /* a path in the home, a tab, and one line of that file */
};

void package_settings_format(struct buf *out, const struct package_settings *settings);
/* Takes one line of what that wrote, and returns false for any other. */
bool package_settings_parse(struct pool *pool, const char *line, struct package_settings *settings);

struct manifest {
    struct sha256_text digest;
    const char *head; /* what the digest is of */
    destinations hosts;
    struct package_settings settings;
    uint64_t responses, bytes;
    uint64_t list_offset, list_size;
    struct sha256_text list_sha256;
};

/* Reads the head of the manifest in FD. */
int manifest_read(struct pool *pool, int fd, struct manifest *manifest, struct error *err);
/* Writes what the digest is of. */
void manifest_format_head(struct buf *out, const struct manifest *manifest);

/* Reads exactly SIZE bytes. Returns -1 with errno, which is ENODATA if the file ends first. */
int read_exactly_at(int fd, void *bytes, size_t size, uint64_t offset);
/* Appends the list, as it is stored. */
int manifest_read_list(int fd, const struct manifest *manifest, struct buf *list,
                       struct error *err);

typedef LIST(struct entry) entry_list;
int manifest_parse_list(struct pool *pool, const struct buf *list, entry_list *entries,
                        struct error *err);

/* As in "12 responses, 3.4 MiB". */
struct amount describe_amount(uint64_t responses, uint64_t bytes);
