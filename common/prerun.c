#include "common/prerun.h"

/* A time with no fraction is from a filesystem that rounds down, by as much as two seconds. */
bool prerun_saw_change(const struct prerun_state *prerun, const struct stat *status)
{
    struct timespec latest = status->st_ctim;
    latest.tv_sec += latest.tv_nsec == 0 ? 2 : 0;
    return timespec_ns(latest) >= prerun->since && timespec_ns(status->st_ctim) <= prerun->until;
}
