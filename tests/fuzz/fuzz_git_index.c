/* Git's index, with either size of hash. */
#include <unistd.h>

#include "programs/git/index.h"
#include "tests/fuzz/fuzz.h"

enum {
    LARGE_BYTES = 64 * 1024 + 1 /* the least that is skimmed */
};

/* A skim relies on git's order, which only an index of one entry is sure to have. */
static void skim(const char *file, size_t hash_size, const git_index *index)
{
    require(truncate(file, LARGE_BYTES) == 0);
    const char *last = index->count > 0 ? index->items[index->count - 1].path : ".env";
    require(!git_index_rules_out(NULL, file, hash_size, last) || index->count != 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const size_t hash_sizes[] = {20, 32};
    SCOPED(pool_free) struct pool pool = {0};
    struct buf bytes = {input_as_text(&pool, data, size), .length = size};
    struct buf half = {bytes.data, .length = size / 2};
    require(git_indexes_agree(&bytes, &half) == git_indexes_agree(&half, &bytes));
    array_each(hash_size, hash_sizes) {
        int dir = scratch_dir();
        const char *file = pool_format(&pool, "%s/index", path_of_fd(&pool, dir));
        require(file_create(dir, "index", 0600, data, size) == 0);
        git_index index = git_index_read(&pool, NULL, file, *hash_size);
        list_each(entry, index) {
            const struct git_entry *found = git_index_find(&index, entry->path);
            require(!found || streq(found->path, entry->path));
            (void)git_index_has_beneath(&index, entry->path);
        }
        skim(file, *hash_size, &index);
    }
    return 0;
}
