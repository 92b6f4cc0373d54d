/* With no user namespace, root's sandbox is uid 0 on the host, and owns the system's files. Those
 * under /etc that nobody else may read are covered, so that it sees what an ordinary user would. */
#include <fcntl.h>

#include "common/fd.h"
#include "common/look.h"
#include "common/path.h"
#include "launcher/survey/surveyor.h"

enum {
    MAX_DEPTH = 32
};

static void cover_beneath(struct surveyor *surveyor, const char *folder, int depth)
{
    SCOPED_DIR dir = depth < MAX_DEPTH ? look_opendir(folder) : NULL;
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        struct resolved place;
        if (entry->d_type == DT_LNK || look_lstat_at(dirfd(dir), entry->d_name, &place.status) < 0)
            continue;
        if (!(place.status.st_mode & S_IROTH)) {
            place.path = path_join(surveyor->pool, folder, entry->d_name);
            add_cover(surveyor, &place, COVER_SECRET, "");
        } else if (entry->d_type == DT_DIR) {
            cover_beneath(surveyor, path_join(surveyor->scratch, folder, entry->d_name), depth + 1);
        }
    }
}

void survey_root_only(struct surveyor *surveyor)
{
    cover_beneath(surveyor, "/etc", 0);
}
