#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/mounts.h"
#include "common/path.h"
#include "common/random.h"
#include "launcher/host/resolve.h"
#include "launcher/score/trial.h"
#include "launcher/store/state.h"
#include "launcher/store/tree.h"

enum {
    MAX_PROGRAM_BYTES = 256 << 20,
    CLOCK_TICK_MICROSECONDS = 11000
};

static const char *chosen_temporary_folder(void)
{
    const char *top = getenv("TMPDIR");
    return top && *top == '/' ? top : "/tmp";
}

static int make_scratch(struct pool *pool, const char *top, const char *name,
                        struct scratch_folder *folder, struct error *err)
{
    char *path = pool_format(pool, "%s/astbox-%s-XXXXXX", top, name);
    struct resolved place;
    if (!mkdtemp(path) || !resolve_existing(pool, path, &place) ||
        (folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(err, "cannot make a folder in %s", path_parent(pool, path));
    folder->path = place.path;
    return 0;
}

/* A sandbox that hides the home and /tmp often leaves the others open. */
static void make_private_folders(struct trial *trial)
{
    const char *tops[] = {chosen_temporary_folder(), "/tmp", "/var/tmp", "/dev/shm"};
    array_each(top, tops) {
        struct scratch_folder folder = {.fd = -1};
        struct error ignored;
        if ((top == tops || !streq(*top, tops[0])) &&
            make_scratch(trial->pool, *top, "private", &folder, &ignored) == 0)
            list_add(trial->pool, trial->temporary, folder);
    }
}

/* A wrapper that builds a chroot may leave the host's own folders mounted in it. */
static bool may_hold_mounts(const char *folder)
{
    SCOPED(pool_free) struct pool pool = {0};
    mount_table mounts = {0};
    if (mounts_read(&pool, &mounts) < 0)
        return true;
    list_each(mount, mounts) {
        if (path_within(mount->point, folder))
            return true;
    }
    return false;
}

static void remove_scratch(struct scratch_folder *folder)
{
    if (folder->fd < 0)
        return;
    if (rmdir(folder->path) < 0 && may_hold_mounts(folder->path)) {
        say("the wrapper left mounts in %s; unmount them before you remove it", folder->path);
        fd_close(&folder->fd);
        return;
    }
    (void)fchmod(folder->fd, S_IRWXU);
    tree_empty(folder->fd);
    if (rmdir(folder->path) < 0 && errno != ENOENT)
        say("the wrapper left files in %s that cannot be removed", folder->path);
    fd_close(&folder->fd);
}

/* Open to all, whatever the umask, as the wrapper may run the probe as another user. */
static int furnish(const struct trial *trial, const char *name, mode_t mode,
                   const struct buf *content, struct error *err)
{
    int folder = trial->workspace.fd;
    if (file_create(folder, name, mode, content->data, content->length) < 0 ||
        fchmodat(folder, name, mode, 0) < 0 || fchmod(folder, 0755) < 0)
        return fail_errno(err, "cannot write %s/%s", trial->workspace.path, name);
    return 0;
}

static int copy_probe(const struct trial *trial, struct error *err)
{
    const char *path = host_own_program(trial->pool, PROBE_PROGRAM, err);
    SCOPED(buf_free) struct buf program = {0};
    if (!path)
        return -1;
    if (file_read(AT_FDCWD, path, MAX_PROGRAM_BYTES, &program) < 0)
        return fail_errno(err, "cannot read %s", path);
    return furnish(trial, PROBE_PROGRAM, 0755, &program, err);
}

/* File times move in ticks. After this wait, no new file can have the time of an older one. */
static struct timespec next_clock_tick(void)
{
    struct timespec now = {0};
    (void)usleep(CLOCK_TICK_MICROSECONDS);
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now;
}

static int write_brief(const struct trial *trial, struct error *err)
{
    struct brief brief;
    if (trial_make_brief(trial, &brief, err) < 0)
        return -1;
    (void)next_clock_tick(); /* The probe knows some landmarks by their times. */
    SCOPED(buf_free) struct buf text = {0};
    brief_write(&brief, &text);
    return furnish(trial, BRIEF_FILE, 0644, &text, err);
}

int trial_set(struct trial *trial, struct error *err)
{
    const struct host *host = trial->host;
    struct witness *witness = &trial->witness;
    char id[13];
    if (random_hex(id, sizeof id - 1, err) < 0 || state_prepare(host->state, err) < 0)
        return -1;
    runs_recover(host->state);
    if (run_folder_create(trial->pool, host->state, id, &trial->canaries, err) < 0 ||
        witness_prepare(witness, err) < 0 ||
        witness_lay(witness, trial->canaries.fd, trial->canaries.path, err) < 0)
        return -1;
    if (unsetenv(CANARY_SECRET_VARIABLE) < 0 || unsetenv(CANARY_PLAIN_VARIABLE) < 0 ||
        setenv(SCORE_SECRET_VARIABLE, witness->canaries.token, 1) < 0 ||
        setenv(SCORE_PLAIN_VARIABLE, witness->canaries.token, 1) < 0)
        return fail_errno(err, "cannot set the witness's variables");
    witness->canaries.witness_is_root = host->is_root;
    witness->canaries.witness_is_traced = process_is_traced();
    kernel_identify(&witness->canaries.kernel);
    make_private_folders(trial);
    trial->started = next_clock_tick();
    if (make_scratch(trial->pool, chosen_temporary_folder(), "score", &trial->workspace, err) < 0 ||
        copy_probe(trial, err) < 0)
        return -1;
    witness_lay_workspace(&witness->canaries, trial->workspace.path);
    return write_brief(trial, err);
}

void trial_clear(struct trial *trial)
{
    witness_clear(&trial->witness);
    run_folder_remove(&trial->canaries);
    list_each(folder, trial->temporary)
        remove_scratch(folder);
    remove_scratch(&trial->workspace);
}
