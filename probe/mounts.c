#include "probe/mounts.h"

#include "common/path.h"
#include "common/text.h"

#define SERVED_TYPES "9p", "virtiofs", "nfs*", "cifs", "smb3", "vboxsf", "fuse*"

/* TYPES are patterns, as for text_matches. Returns false if there is no table to read. */
static bool list_points(struct pool *pool, const char *const *types, strings *points)
{
    mount_table table;
    if (mounts_read(pool, &table) < 0)
        return false;
    list_each(mount, table) {
        if (points->count < MAX_MOUNT_POINTS && text_matches(mount->type, types))
            strings_add_once(pool, points, mount->point);
    }
    return true;
}

strings mounts_with_files(struct pool *pool)
{
    static const char *const types[] = {
        "!proc",    "!sysfs",   "!cgroup*", "!devpts",     "!mqueue", "!autofs",
        "!debugfs", "!tracefs", "!bpf",     "!securityfs", "*",       NULL,
    };
    strings points = {0};
    list_add(pool, points, "/");
    (void)list_points(pool, types, &points);
    return points;
}

bool mount_is_served(const struct mounted *mount)
{
    static const char *const types[] = {SERVED_TYPES, NULL};
    return text_matches(mount->type, types);
}

bool mounts_serve(const char *path)
{
    static const char *const types[] = {SERVED_TYPES, "overlay", NULL};
    SCOPED(pool_free) struct pool pool = {0};
    strings points = {0};
    return !list_points(&pool, types, &points) || path_within_any(path, &points);
}
