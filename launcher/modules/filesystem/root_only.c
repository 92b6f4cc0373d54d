/* With no user namespace, root's sandbox is uid 0 on the host, and owns the system's files. Those
 * under /etc that nobody else may read are masked, so that it sees what an ordinary user would. */
#include <fcntl.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/filesystem/parts.h"

enum {
    MAX_DEPTH = 32
};

static void mask_beneath(struct context *context, const char *dir, int depth)
{
    SCOPED_DIR listing = depth < MAX_DEPTH ? checked_opendir(dir) : NULL;
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        struct resolved place;
        if (entry->d_type == DT_LNK ||
            checked_lstat_at(dirfd(listing), entry->d_name, &place.status) < 0)
            continue;
        if (!(place.status.st_mode & S_IROTH)) {
            place.path = path_join(context->pool, dir, entry->d_name);
            view_add_mask(context, &place, MASK_SECRET, "");
        } else if (entry->d_type == DT_DIR) {
            mask_beneath(context, path_join(&context->scratch, dir, entry->d_name), depth + 1);
        }
    }
}

void mask_root_only_files(struct context *context)
{
    mask_beneath(context, "/etc", 0);
}
