#include "launcher/modules/rules/planted.h"

#include <fcntl.h>

#include "common/checked.h"
#include "common/path.h"
#include "launcher/modules/rules/walk.h"

static bool inspect(int dir, const char *path, struct statx *status)
{
    *status = (struct statx){0};
    unsigned wanted = STATX_BASIC_STATS | STATX_BTIME;
    return checked_note(statx(dir, path_name(path), AT_SYMLINK_NOFOLLOW, wanted, status), path) ==
           0;
}

static int64_t time_of(struct statx_timestamp time)
{
    return timespec_ns((struct timespec){time.tv_sec, time.tv_nsec});
}

/* A new file may get an old one's number, but not its birth time. A mount does not keep a file from
 * being written through another hard link, so for such a file any change counts. */
const char *planted_stamp(struct pool *pool, int dir, const char *path)
{
    struct statx status;
    (void)inspect(dir, path, &status);
    bool is_shared = S_ISREG(status.stx_mode) && status.stx_nlink > 1;
    return pool_format(pool, "%ju %s%jd %s", (uintmax_t)status.stx_ino, is_shared ? "changed " : "",
                       (intmax_t)time_of(is_shared ? status.stx_ctime : status.stx_btime), path);
}

/* Its times cannot clear it, as an old file keeps them when the directory above it is moved. */
bool planted_is_new(const struct prerun_state *prerun, int dir, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    return !strings_contain(&prerun->protected_stamps, planted_stamp(&pool, dir, path));
}

/* After a run that was killed, the user may have made it since. */
static bool came_later(const struct prerun_state *prerun, int dir, const char *path)
{
    struct statx status;
    if (!inspect(dir, path, &status))
        return false;
    int64_t born = time_of(status.stx_btime);
    return time_of(status.stx_ctime) > prerun->until &&
           (born < prerun->since || born > prerun->until);
}

struct sweeper {
    const struct prerun_state *prerun;
    struct quarantine *quarantine;
};

static void take_if_new(void *context, int dir, const char *path, const char *reason)
{
    const struct sweeper *sweeper = context;
    if (planted_is_new(sweeper->prerun, dir, path) && !came_later(sweeper->prerun, dir, path))
        (void)quarantine_take(sweeper->quarantine, dir, path, reason);
}

static void note_miss(void *context, const char *path, int code)
{
    const struct sweeper *sweeper = context;
    quarantine_miss(sweeper->quarantine, path, code);
}

void planted_quarantine_beneath(const struct prerun_state *prerun, int root, const char *top,
                                struct quarantine *quarantine)
{
    struct sweeper sweeper = {prerun, quarantine};
    struct protected_walk walk = {root, &prerun->protected_passed, &sweeper, take_if_new,
                                  .missed = note_miss};
    protected_walk(&walk, top);
}

void planted_quarantine(const struct prerun_state *prerun, struct quarantine *quarantine)
{
    list_each(top, prerun->protected_roots)
        planted_quarantine_beneath(prerun, AT_FDCWD, *top, quarantine);
}
