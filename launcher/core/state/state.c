#include "launcher/core/state/state.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"

int state_make_dirs(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    if (errno != ENOENT || state_make_dirs(path_parent(&pool, path)) < 0)
        return -1;
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -1;
}

int state_prepare(const char *state, struct error *err)
{
    struct stat itself;
    struct stat target;
    if (state_make_dirs(state) < 0 || lstat(state, &itself) < 0 || stat(state, &target) < 0)
        error_set(err, ERROR_FAILED, errno, "cannot make the state folder %s", state);
    else if (itself.st_uid != geteuid() || target.st_uid != geteuid() || !S_ISDIR(target.st_mode))
        error_set(err, ERROR_FAILED, 0, "the state folder %s is not a folder of your own", state);
    else
        return 0;
    return fail_advise(err, "set XDG_STATE_HOME to a folder that you can write");
}

/* Named by an FNV-1a hash. A workload does not choose the paths that it is shown, so it cannot aim
 * at a collision. */
const char *state_file_for(struct pool *pool, const char *directory, const char *path)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 0x100000001b3;
    return pool_format(pool, "%s/%016jx", directory, (uintmax_t)hash);
}
