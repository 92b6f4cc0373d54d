/* Which files git tracks, read from its index (versions 2 to 4, split or not). */
#pragma once

#include <sys/stat.h>

#include "common/pool.h"
#include "programs/git/files.h"
#include "programs/git/protocol.h"

struct git_entry {
    const char *path; /* relative to the top of the working tree */
    uint32_t changed_seconds;
    uint32_t changed_nanoseconds;
    uint32_t inode;
    uint32_t size;
    bool is_empty; /* going by its object, and not by `size` */
};

typedef LIST(struct git_entry) git_index;

/* An index that is missing, damaged or too large tracks nothing, so more is masked, never less.
 * HASH_SIZE is 20, or 32 in a SHA-256 repository. */
git_index git_index_read(struct pool *pool, const struct git_opener *opener, const char *file,
                         size_t hash_size);

/* True if a skim of a large index shows that it lists neither PATH nor anything beneath it, which
 * takes a tenth of the time of reading it, or less. False means that the index must be read. */
bool git_index_rules_out(const struct git_opener *opener, const char *file, size_t hash_size,
                         const char *path);

/* Whether two indexes differ at most in what git caches there, such as the files' times. */
bool git_indexes_agree(const struct buf *left, const struct buf *right);

/* Changes the index in BYTES, so that git looks at no file outside one directory of the checkout.
 * Returns false if it is damaged. */
bool git_index_assume_unchanged(struct buf *bytes, size_t hash_size, const char *but_beneath);

const struct git_entry *git_index_find(const git_index *index, const char *path);
bool git_index_has_beneath(const git_index *index, const char *dir);

/* Whether ENTRY was made from the file with this STATUS. A workload sees only the mask, so it
 * cannot make such an entry. */
bool git_entry_describes(const struct git_entry *entry, const struct stat *status);
