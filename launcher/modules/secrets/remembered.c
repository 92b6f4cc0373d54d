#include "launcher/modules/secrets/remembered.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/core/state/state.h"

#define FORMAT "astbox masks 1"

static const char *record_path(struct pool *pool, const char *state, const char *workspace,
                               enum mask_cause cause)
{
    const char *path = state_file_for(pool, path_join(pool, state, "masks"), workspace);
    return cause == MASKS_BY_NAME ? path : pool_format(pool, "%s-content", path);
}

strings masks_recall(struct pool *pool, const char *state, const char *workspace,
                     enum mask_cause cause)
{
    strings paths = {0};
    (void)fields_read(pool, AT_FDCWD, record_path(pool, state, workspace, cause), FORMAT,
                      (strings *[]){&paths}, 1);
    strings_sort(&paths);
    return paths;
}

static bool same_strings(const strings *left, const strings *right)
{
    bool same = left->count == right->count;
    for (size_t i = 0; same && i < left->count; i++)
        same = streq(left->items[i], right->items[i]);
    return same;
}

int masks_remember(const char *state, const char *workspace, strings paths[MASK_CAUSE_COUNT],
                   struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (int cause = 0; cause < MASK_CAUSE_COUNT; cause++) {
        strings remembered = masks_recall(&pool, state, workspace, cause);
        strings_sort(&paths[cause]);
        if (same_strings(&remembered, &paths[cause]))
            continue;
        const char *path = record_path(&pool, state, workspace, cause);
        if (paths[cause].count == 0)
            (void)unlink(path);
        else if (state_make_dirs(path_parent(&pool, path)) < 0 ||
                 fields_write(AT_FDCWD, path, FORMAT, (const strings *[]){&paths[cause]}, 1) < 0)
            return fail_errno(err, "cannot write %s", path);
    }
    return 0;
}
