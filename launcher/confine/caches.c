#include "launcher/confine/caches.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/confine/mounting.h"

#define SCRATCH_STORE "caches"
#define OWN_DIR "own" /* beside the layers: what the sandbox sees where it sees no overlay */

int caches_open_store(struct inside *inside, struct cache_mounter *mounter, int scratch,
                      struct error *err)
{
    const struct mount *kept = &inside->spec->cache_store;
    if (!kept->path) {
        mounter->store = mkdirat(scratch, SCRATCH_STORE, 0700) < 0
                             ? -1
                             : fd_open_beneath(scratch, SCRATCH_STORE, O_PATH);
        return mounter->store < 0 ? fail_errno(err, "L3: cannot make a place for the caches") : 0;
    }
    mounter->store =
        inside->cache_tree >= 0 ? fd_take(&inside->cache_tree) : filesystem_open_bind(kept, err);
    if (mounter->store < 0)
        return -1;
    return layer_dir_attach(mounter->layers, mounter->store) < 0
               ? fail_errno(err, "L3: cannot mount %s", kept->path)
               : 0;
}

/* The kernel copies up no file whose owner or group the sandbox has no id for. */
static bool is_ours(int tree)
{
    struct stat status;
    return fstat(tree, &status) == 0 && status.st_uid == geteuid() && status.st_gid == getegid();
}

/* What a kept home already has there, from before the host had this cache, stays in sight. */
static int make_overlay(const struct cache_mounter *mounter, const struct mount *cache, int hosts,
                        int point)
{
    const char *name = cache->cache.name;
    SCOPED_FD upper = overlay_prepare(mounter->store, name, cache->status.st_mode);
    if (upper < 0 || !is_ours(hosts))
        return -1;
    SCOPED_FD earlier = cache->cache.is_on_kept_home && cache->cache.parts.count == 0
                            ? copy_tree(point, "", PLAIN | MOUNT_ATTR_RDONLY)
                            : -1;
    return overlay_make(mounter->layers, (int[]){earlier, hosts}, 2, mounter->store, name);
}

static int mount_own_dir(const struct cache_mounter *mounter, const struct mount *cache, int point)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *name = path_join(&pool, cache->cache.name, OWN_DIR);
    if (mkdirat(mounter->store, name, 0700) < 0 && errno != EEXIST)
        return -1;
    SCOPED_FD tree = copy_tree(mounter->store, name, PLAIN);
    return tree < 0 || attach_tree(tree, point) < 0 ? -1 : fd_take(&tree);
}

/* An earlier run may have put anything in the way. The cache then lacks this part. */
static void mount_part(int overlay, const char *name, int own_dir)
{
    struct stat status;
    SCOPED_FD part = fd_open_beneath(overlay, name, O_PATH);
    if (part < 0 || fstat(part, &status) < 0)
        return;
    (void)(S_ISDIR(status.st_mode) ? mkdirat(own_dir, name, 0700)
                                   : file_create(own_dir, name, 0600, "", 0));
    SCOPED_FD point = fd_open_beneath(own_dir, name, O_PATH);
    SCOPED_FD tree = point < 0 ? -1 : copy_tree(part, "", PLAIN);
    if (tree >= 0)
        (void)attach_tree(tree, point);
}

/* Each has a mount of its own, so whatever else the host puts beside them later stays unseen. */
static int mount_parts(const struct cache_mounter *mounter, const struct mount *cache, int overlay,
                       int point)
{
    SCOPED_FD own_dir = mount_own_dir(mounter, cache, point);
    if (own_dir < 0 || layer_dir_attach(mounter->layers, overlay) < 0)
        return -1;
    list_each(name, cache->cache.parts)
        mount_part(overlay, *name, own_dir);
    return 0;
}

/* A cache is a convenience, so where there can be no overlay the sandbox goes on without one. */
int cache_mount(const struct cache_mounter *mounter, const struct mount *cache, int hosts,
                int point)
{
    SCOPED_FD overlay = make_overlay(mounter, cache, hosts, point);
    if (overlay >= 0)
        return cache->cache.parts.count > 0 ? mount_parts(mounter, cache, overlay, point)
                                            : attach_tree(overlay, point);
    if (cache->cache.falls_back_to_reading)
        return attach_tree(hosts, point);
    if (cache->cache.is_on_kept_home)
        return 0;
    SCOPED_FD own_dir = mount_own_dir(mounter, cache, point);
    return own_dir < 0 ? -1 : 0;
}
