#include "launcher/modules/rules/planted.h"

#include <fcntl.h>

#include "common/path.h"
#include "launcher/modules/rules/scanner.h"

struct postrun {
    const struct prerun_state *prerun;
    struct quarantine *quarantine;
};

static int64_t time_of(struct statx_timestamp time)
{
    return timespec_ns((struct timespec){time.tv_sec, time.tv_nsec});
}

/* If the run was killed, the user may have made the file since. */
static bool came_later(const struct prerun_state *prerun, int dir, const char *path)
{
    struct statx status = {0};
    if (statx(dir, path_name(path), AT_SYMLINK_NOFOLLOW, STATX_CTIME | STATX_BTIME, &status) < 0)
        return false;
    int64_t born = time_of(status.stx_btime);
    return time_of(status.stx_ctime) > prerun->until &&
           (born < prerun->since || born > prerun->until);
}

static void take_if_new(void *data, int dir, const char *path, const char *reason)
{
    const struct postrun *postrun = data;
    if (path_is_new(&postrun->prerun->protected_stamps, dir, path) &&
        !came_later(postrun->prerun, dir, path))
        (void)quarantine_take(postrun->quarantine, dir, path, reason);
}

static void note_miss(void *data, const char *path, int code)
{
    const struct postrun *postrun = data;
    quarantine_miss(postrun->quarantine, path, code);
}

int planted_quarantine(const struct prerun_state *prerun, int root, strings tops,
                       struct quarantine *quarantine)
{
    struct postrun postrun = {prerun, quarantine};
    struct path_scan scan = {
        {root, tops, .passed = prerun->protected_passed}, take_if_new, note_miss, &postrun};
    struct error err;
    if (paths_scan(&scan, &err) == 0)
        return 0;
    list_each(top, tops)
        list_add(quarantine->pool, quarantine->items,
                 (struct quarantined){*top, .reason = pool_format(quarantine->pool,
                                                                  "it could not be inspected: %s",
                                                                  err.text)});
    return -1;
}
