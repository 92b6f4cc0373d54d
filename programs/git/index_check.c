/* Finds masks that have got into git's index, and takes them out. */
#include <grp.h>
#include <unistd.h>

#include "common/path.h"
#include "programs/git/cat_file.h"
#include "programs/git/index.h"
#include "programs/git/outbox.h"

/* An index that is read only once skimming has failed to rule a path out. */
struct lazy_index {
    const char *file;
    int skims;
    git_index entries;
};

static const struct git_entry *find_entry(struct pool *pool, struct lazy_index *index,
                                          const struct untracked_mask *mask)
{
    enum {
        MAX_SKIMS = 4 /* after which one reading is cheaper */
    };
    if (index->skims++ < MAX_SKIMS &&
        git_index_rules_out(NULL, index->file, mask->hash_size, mask->relative))
        return NULL;
    if (index->entries.count == 0)
        index->entries = git_index_read(pool, NULL, index->file, mask->hash_size);
    return git_index_find(&index->entries, mask->relative);
}

/* In a pending index, a mask is the workload's unless the current index lists it already. In a
 * finished one, an entry that describes the real file is the user's, since the workload sees only
 * the mask. An entry that is empty, or as long as the mask, is the workload's. Any other may be
 * either's. */
int git_index_main(void *data, int channel)
{
    const struct git_index_request *request = data;
    struct pool pool = {0};
    struct outbox outbox = {.channel = channel};
    struct lazy_index current = {.file = path_join(&pool, request->gitdir, "index")};
    struct lazy_index pending = {.file = path_join(&pool, request->gitdir, "index.lock")};
    for (uint32_t i = 0; i < request->masks->count; i++) {
        const struct untracked_mask *mask = &request->masks->items[i];
        const struct git_entry *entry =
            streq(mask->gitdir, request->gitdir)
                ? find_entry(&pool, request->is_pending ? &pending : &current, mask)
                : NULL;
        struct stat status;
        if (!entry || (request->is_pending
                           ? find_entry(&pool, &current, mask) != NULL
                           : lstat(mask->path, &status) < 0 || git_entry_describes(entry, &status)))
            continue;
        bool is_workloads = request->is_pending || entry->is_empty ||
                            (mask->length > 0 && entry->size == mask->length);
        outbox_add(&outbox, (struct git_record){is_workloads ? RECORD_UNSTAGE : RECORD_TRACKED,
                                                .number = i});
    }
    return outbox_finish(&outbox);
}

/* Root becomes the repository's owner, or it would leave an index that the owner cannot write. */
int git_unstage_setup(void *data, int channel)
{
    (void)channel;
    const struct git_unstage_request *request = data;
    struct stat status;
    if (stat(request->gitdir, &status) < 0)
        return -1;
    if (geteuid() != 0 || status.st_uid == 0)
        return 0;
    return setgroups(0, NULL) < 0 || setgid(status.st_gid) < 0 ? -1 : setuid(status.st_uid);
}

int git_unstage_main(void *data, int channel)
{
    (void)channel;
    static const char *const command[] = {"update-index", "--force-remove", "--"};
    const struct git_unstage_request *request = data;
    struct pool pool = {0};
    strings words = {0};
    array_each(word, command)
        list_add(&pool, words, *word);
    list_each(path, request->paths)
        list_add(&pool, words, *path);
    git_exec(request->program, request->gitdir, request->index, words.items);
}
