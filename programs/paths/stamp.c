#include "programs/paths/stamp.h"

#include "common/checked.h"
#include "common/clock.h"
#include "common/path.h"

/* A new file may get an old one's inode number, but not its birth time. A mount does not keep a
 * file from being written through another hard link, so for such a file any change counts. */
const char *path_stamp(struct pool *pool, int dir, const char *path)
{
    struct statx status = {0};
    unsigned wanted = STATX_BASIC_STATS | STATX_BTIME;
    (void)checked_note(statx(dir, path_name(path), AT_SYMLINK_NOFOLLOW, wanted, &status), path);
    bool is_shared = S_ISREG(status.stx_mode) && status.stx_nlink > 1;
    struct statx_timestamp time = is_shared ? status.stx_ctime : status.stx_btime;
    return pool_format(pool, "%ju %s%jd %s", (uintmax_t)status.stx_ino, is_shared ? "changed " : "",
                       (intmax_t)timespec_ns((struct timespec){time.tv_sec, time.tv_nsec}), path);
}

bool path_is_new(const strings *stamps, int dir, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    return !strings_contain(stamps, path_stamp(&pool, dir, path));
}
