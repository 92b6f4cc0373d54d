#include "common/prerun.h"

/* A time with no fraction is from a filesystem that rounds down, by as much as two seconds. */
bool prerun_saw_change(const struct prerun_state *prerun, const struct stat *status)
{
    struct timespec latest = status->st_ctim;
    latest.tv_sec += latest.tv_nsec == 0 ? 2 : 0;
    return timespec_ns(latest) >= prerun->since && timespec_ns(status->st_ctim) <= prerun->until;
}

const char *prerun_stamp(struct pool *pool, const char *path, const struct stat *status)
{
    struct timespec changed = S_ISDIR(status->st_mode) ? (struct timespec){0} : status->st_ctim;
    return pool_format(pool, "%ju %jd.%09ld %s", (uintmax_t)status->st_ino,
                       (intmax_t)changed.tv_sec, changed.tv_nsec, path);
}

bool prerun_trusts(const struct prerun_state *prerun, const char *path, const struct stat *status)
{
    SCOPED(pool_free) struct pool pool = {0};
    return strings_contain(&prerun->trusted, path) ||
           strings_contain(&prerun->trusted, prerun_stamp(&pool, path, status));
}
