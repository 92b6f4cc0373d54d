/* With no user namespace, root's sandbox is uid 0 on the host, and owns the system's files. Those
 * under /etc that nobody else may read are masked, so that it sees what an ordinary user would. */
#include <fcntl.h>

#include "common/checked.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/walk.h"
#include "launcher/modules/filesystem/parts.h"

static int mask_unreadable(void *data, struct walk_dir *dir)
{
    struct context *context = data;
    if (checked_note(walk_list(dir), dir->path) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        struct resolved place = {0};
        if (entry->type == DT_LNK || checked_lstat_at(dir->fd, entry->name, &place.status) < 0)
            continue;
        if (!(place.status.st_mode & S_IROTH)) {
            place.path = path_join(context->pool, dir->path, entry->name);
            view_add_mask(context, &place, MASK_SECRET, "");
        } else if (entry->type == DT_DIR) {
            walk_descend(dir, entry->name);
        }
    }
    return 0;
}

void mask_root_only_files(struct context *context)
{
    struct walk walk = {.root = AT_FDCWD, .visit = mask_unreadable, .data = context};
    struct resolved etc;
    if (!resolve_existing(&context->scratch, "/etc", &etc))
        return;
    walk_add(&walk, etc.path);
    (void)walk_tree(&walk);
}
