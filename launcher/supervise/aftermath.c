#include <fcntl.h>

#include "common/fd.h"
#include "launcher/layers/actions/planted.h"
#include "launcher/layers/git/scout.h"
#include "launcher/layers/git/sweep.h"
#include "launcher/layers/secrets/index_masks.h"
#include "launcher/supervise/run.h"

static void warn(struct run *run, const char *warning)
{
    say("%s", warning);
    list_add(run->pool, run->survey.warnings, warning);
}

/* A new file may get the old one's number, but not its birth time. */
static bool was_replaced(const struct mount *mount)
{
    struct statx now;
    if (statx(AT_FDCWD, mount->path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &now) < 0)
        return false;
    struct timespec born = {now.stx_btime.tv_sec, now.stx_btime.tv_nsec};
    return now.stx_ino != mount->status.st_ino ||
           ((now.stx_mask & STATX_BTIME) &&
            git_watch_time(born) > git_watch_time(mount->status.st_ctim));
}

/* If the host replaces a file that has a mount on it, the kernel takes the mount away. */
static void check_mounts(struct run *run)
{
    list_each(mount, run->plan.mounts) {
        bool swept =
            mount->kind == MOUNT_GUARD && strings_contain(&run->survey.watch.configs, mount->path);
        bool is_masked_again = strings_contain(&run->late_secrets.masked, mount->path);
        if (mount->protects && !swept && !is_masked_again && was_replaced(mount))
            warn(run,
                 pool_format(run->pool,
                             "%s was replaced on the host during the run, and was %s from then on",
                             mount->path, mount->kind == MOUNT_GUARD ? "writable" : "visible"));
    }
}

void aftermath_prepare(struct run *run)
{
    /* A long-lived sandbox would hold the chart all its life. */
    if (!run->survey.search.is_large || run->lasting ||
        run->plan.builds[MECHANISM_STAGED_WORKSPACE])
        return;
    run->scout = git_scout_new(&run->survey.watch);
    git_scout_start(run->scout);
}

void aftermath_check(struct run *run)
{
    late_secrets_conclude(run);
    actions_drain(run);
    /* Nothing has reached the host, and `apply` does the checking. */
    if (run->plan.builds[MECHANISM_STAGED_WORKSPACE]) {
        late_secrets_announce(run);
        staging_conclude(&run->staging, run->survey.state);
        return;
    }
    git_sweep(&run->survey.watch, run->scout ? git_scout_finish(run->scout) : NULL,
              &run->quarantine);
    git_scout_free(&run->scout);
    planted_sweep(&run->survey.watch, &run->quarantine);
    quarantine_announce(&run->quarantine);
    actions_note_quarantined(run);
    check_mounts(run);
    index_masks_remove(run); /* after the sweep, as it runs git on what the command left */
    late_secrets_announce(run);
    strings news = git_copies_conclude(run->pool, &run->survey.git_copies, run->git_copies);
    fd_close(&run->git_copies);
    list_each(line, news)
        warn(run, *line);
}
