/* Git's refs, where it keeps them in files. A value is an object's id, or "ref: " and a name. */
#pragma once

#include "common/buf.h"
#include "common/pool.h"

#define REF_IS_SYMBOLIC "ref: "

enum {
    REFS_MAX_BYTES = 256 * 1024 * 1024
};

struct ref {
    const char *name;
    const char *value;
};

typedef LIST(struct ref) ref_table; /* sorted by name */

struct refs {
    ref_table loose;
    ref_table packed;
};

/* The value that TEXT, a loose ref or HEAD, gives; or NULL if git would not write such a file. */
const char *ref_parse_value(struct pool *pool, const struct buf *text);
/* Reads packed-refs, or what refs_list_loose wrote. Returns false if git would not write it. */
bool refs_parse(struct pool *pool, const struct buf *text, ref_table *table);
void refs_sort(ref_table *table);

/* Lists the host's loose refs in the repository COMMON. Returns false if one cannot be read, or any
 * may have changed since SINCE_NS. */
bool refs_list_loose(const char *common, int64_t since_ns, struct buf *out);

/* These return "" if there is no such ref. In the second, a loose one hides a packed one. */
const char *ref_table_get(const ref_table *table, const char *name);
const char *refs_get(const struct refs *refs, const char *name);
/* The refs whose names start with NAME and a slash. */
ref_table ref_table_beneath(const ref_table *table, const char *name);

/* Copies TEXT, which is packed-refs, without the refs in the sorted list NAMES. */
void refs_unpack(const struct buf *text, const strings *names, struct buf *out);
