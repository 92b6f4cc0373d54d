#include "launcher/modules/undo/recent.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/core/state/journals.h"
#include "launcher/core/state/state.h"
#include "programs/writes/protocol/journal.h"

#define RECENT_DIR "recent"
#define VERSION "1"

static const char *file_for(struct pool *pool, const char *state, const struct recent *recent)
{
    return pool_format(pool, "%s/" RECENT_DIR "/" VERSION "-%" PRId64 "-%" PRIu64 "-%c-%s", state,
                       recent->ended_ns, recent->bytes, recent->kind, recent->id);
}

static int by_time(const void *left, const void *right)
{
    int64_t first = ((const struct recent *)left)->ended_ns;
    int64_t second = ((const struct recent *)right)->ended_ns;
    return (first > second) - (first < second);
}

recent_list recent_all(struct pool *pool, const char *state)
{
    enum {
        FORMAT,
        TIME,
        BYTES,
        KIND,
        ID,
        PART_COUNT
    };
    recent_list all = {0};
    SCOPED_DIR dir = opendir(path_join(pool, state, RECENT_DIR));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        strings parts = text_split(pool, entry->d_name, "-");
        if (parts.count != PART_COUNT || !streq(parts.items[FORMAT], VERSION))
            continue;
        list_add(pool, all,
                 (struct recent){parts.items[ID], (enum recent_kind)parts.items[KIND][0],
                                 strtoll(parts.items[TIME], NULL, 10),
                                 strtoull(parts.items[BYTES], NULL, 10)});
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, by_time);
    return all;
}

int recent_add(const char *state, const struct recent *recent)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (mkdir(path_join(&pool, state, RECENT_DIR), 0700) < 0 && errno != EEXIST)
        return -1;
    return file_create(AT_FDCWD, file_for(&pool, state, recent), 0600, "", 0);
}

void recent_remove(const char *state, const struct recent *recent)
{
    SCOPED(pool_free) struct pool pool = {0};
    (void)unlink(file_for(&pool, state, recent));
}

struct recent recent_take(struct pool *pool, const char *state, const char *id)
{
    struct recent found = {0};
    recent_list all = recent_all(pool, state);
    list_each(recent, all) {
        if (streq(recent->id, id)) {
            found = *recent;
            recent_remove(state, recent);
        }
    }
    return found;
}

struct recent recent_last(struct pool *pool, const char *state, bool wants_run)
{
    struct recent last = {0};
    recent_list all = recent_all(pool, state);
    list_each(recent, all) {
        if (!wants_run || recent->kind == RECENT_RUN)
            last = *recent;
    }
    SCOPED_DIR runs = opendir(collection_dir(pool, state, COLLECTION_LIVE, ""));
    for (const struct dirent *entry = NULL; runs && (entry = dir_next(runs));) {
        int64_t logged_ns =
            recent_log_time(collection_dir(pool, state, COLLECTION_JOURNALS, entry->d_name));
        if (logged_ns > last.ended_ns)
            last = (struct recent){pool_copy(pool, entry->d_name), RECENT_RUN, logged_ns, 0};
    }
    return last;
}

int64_t recent_log_time(const char *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct stat log;
    bool has_record = lstat(path_join(&pool, dir, JOURNAL_DATA_DIR "/" JOURNAL_LOG), &log) == 0 &&
                      log.st_size > 0;
    return has_record ? timespec_ns(log.st_mtim) : 0;
}
