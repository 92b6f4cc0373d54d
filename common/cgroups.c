#include "common/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/mounts.h"
#include "common/path.h"
#include "common/text.h"

enum {
    MAX_FILE_BYTES = 64 * 1024 * 1024
};

static const struct {
    const char *name;
    const char *v1_cap;
    const char *v2_cap;
} controllers[CONTROLLER_COUNT] = {
    [CONTROLLER_MEMORY] = {"memory", "memory.limit_in_bytes", "memory.max"},
    [CONTROLLER_CPU] = {"cpu", "cpu.cfs_quota_us", "cpu.max"},
    [CONTROLLER_PIDS] = {"pids", "pids.max", "pids.max"},
    [CONTROLLER_IO] = {"io", NULL, "io.max"},
};

const char *controller_name(enum controller controller)
{
    return controllers[controller].name;
}

bool cgroup_lists(const char *list, const char *word)
{
    while (*list) {
        size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && starts_with(list, word))
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

static bool has_our_controller(const char *options)
{
    array_each(controller, controllers) {
        if (cgroup_lists(options, controller->name))
            return true;
    }
    return false;
}

cgroup_mounts cgroup_parse_mounts(struct pool *pool, char *mountinfo)
{
    cgroup_mounts mounts = {0};
    for (struct mounted mount; mounts_next(&mountinfo, &mount);) {
        bool is_v1 = streq(mount.type, "cgroup") && has_our_controller(mount.options);
        if (is_v1 || streq(mount.type, "cgroup2"))
            list_add(pool, mounts,
                     (struct cgroup_mount){
                         mount.id, pool_copy(pool, mount.root), pool_copy(pool, mount.point),
                         is_v1 ? pool_copy(pool, mount.options) : NULL, mount.writable});
    }
    return mounts;
}

/* What lies outside the reader's cgroup namespace is spelled with "..", and cannot be placed. */
const char *cgroup_dir(struct pool *pool, const struct cgroup_mount *mount, const char *path)
{
    if (path_within(path, "/..") || !path_within(path, mount->root))
        return NULL;
    const char *rest = path_beneath(path, mount->root);
    return *rest ? path_join(pool, mount->point, rest) : mount->point;
}

const char *cgroup_above(struct pool *pool, const struct cgroup_place *place, const char *dir)
{
    return streq(dir, place->mount->point) ? NULL : path_parent(pool, dir);
}

/* NUMBER:CONTROLLERS:PATH. A controller that no v1 line names belongs to v2, whose line has none.
 */
static struct cgroup_place find_place(struct pool *pool, const strings *lines, const char *name)
{
    struct cgroup_place place = {0};
    list_each(line, *lines) {
        const char *first = strchr(*line, ':');
        const char *second = first ? strchr(first + 1, ':') : NULL;
        if (!second || (second > first + 1 && !strstr(first, name)))
            continue;
        const char *hierarchy = pool_copy_n(pool, first + 1, (size_t)(second - first - 1));
        if (cgroup_lists(hierarchy, name))
            return (struct cgroup_place){.version = 1, .hierarchy = hierarchy, .path = second + 1};
        if (!*hierarchy)
            place = (struct cgroup_place){.version = 2, .hierarchy = "", .path = second + 1};
    }
    return place;
}

void cgroup_locate(struct pool *pool, const char *membership, struct cgroup_map *map)
{
    strings lines = text_split(pool, membership, "\n");
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const char *name = controller_name(controller);
        struct cgroup_place *place = &map->places[controller];
        *place = find_place(pool, &lines, name);
        list_each(mount, map->mounts) {
            bool suits = mount->options ? place->version == 1 && cgroup_lists(mount->options, name)
                                        : place->version == 2;
            if (suits && !place->dir && (place->dir = cgroup_dir(pool, mount, place->path)))
                place->mount = mount;
        }
    }
}

static bool is_in_view(const struct cgroup_mount *mount)
{
    struct statx status;
    return checked_note(statx(AT_FDCWD, mount->point, 0, STATX_MNT_ID, &status), mount->point) ==
               0 &&
           (!(status.stx_mask & STATX_MNT_ID) || status.stx_mnt_id == mount->id);
}

void cgroup_map_read(struct pool *pool, struct cgroup_map *map)
{
    *map = (struct cgroup_map){0};
    /* Most sandboxes are shown no cgroup, and need not pay for the table of mounts. */
    struct statfs top;
    if (checked_note(statfs(CGROUP_MOUNT, &top), CGROUP_MOUNT) < 0 ||
        (top.f_type != CGROUP2_SUPER_MAGIC && top.f_type != TMPFS_MAGIC))
        return;
    SCOPED(buf_free) struct buf mountinfo = {0};
    const char *membership = cgroup_read(pool, "/proc/self", "cgroup");
    if (!membership || mounts_read_text(&mountinfo) < 0)
        return;
    cgroup_mounts all = cgroup_parse_mounts(pool, mountinfo.data);
    list_each(mount, all) {
        if (is_in_view(mount))
            list_add(pool, map->mounts, *mount);
    }
    cgroup_locate(pool, membership, map);
}

const char *cgroup_read(struct pool *pool, const char *dir, const char *file)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, path_join(pool, dir, file), MAX_FILE_BYTES, &text) < 0)
        return NULL;
    return pool_copy_n(pool, buf_text(&text), text.length - ends_with(buf_text(&text), "\n"));
}

/* v1 says "no limit" with -1, or with the last page below 2^63. */
static uint64_t read_amount(const char *text)
{
    uint64_t number = strtoull(text, NULL, 10);
    return number < UINT64_C(1) << 62 ? number : 0;
}

uint64_t cgroup_number(const char *dir, const char *file, const char *key)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *text = cgroup_read(&pool, dir, file);
    if (!text || !key)
        return text ? read_amount(text) : 0;
    strings words = text_split(&pool, text, " \n");
    for (size_t i = 0; i + 1 < words.count; i += 2) {
        if (streq(words.items[i], key))
            return read_amount(words.items[i + 1]);
    }
    return 0;
}

const char *cgroup_cap_file(int version, enum controller controller)
{
    return version == 1 ? controllers[controller].v1_cap : controllers[controller].v2_cap;
}

uint64_t cgroup_cap(const char *dir, int version, enum controller controller)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *file = cgroup_cap_file(version, controller);
    const char *text = file ? cgroup_read(&pool, dir, file) : NULL;
    if (!text || controller == CONTROLLER_IO)
        return text && *text;
    uint64_t amount = read_amount(text);
    if (controller != CONTROLLER_CPU || amount == 0)
        return amount;
    const char *period =
        version == 1 ? cgroup_read(&pool, dir, "cpu.cfs_period_us") : strchr(text, ' ');
    uint64_t length = period ? read_amount(period) : 0;
    return length ? amount * 1000 / length : 0;
}
