/* Sets up and removes what a wrapper is given: the canaries, and a workspace with the probe. */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/mounts.h"
#include "common/path.h"
#include "common/random.h"
#include "common/resolve.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/score/scorer.h"

enum {
    MAX_PROGRAM_BYTES = 256 << 20,
    CLOCK_TICK_MICROSECONDS = 11000
};

static const char *chosen_temporary_dir(void)
{
    const char *top = getenv("TMPDIR");
    return top && *top == '/' ? top : "/tmp";
}

static int make_scratch(struct pool *pool, const char *top, const char *name,
                        struct scratch_dir *dir, struct error *err)
{
    char *path = pool_format(pool, "%s/astbox-%s-XXXXXX", top, name);
    struct resolved place;
    if (!mkdtemp(path) || !resolve_existing(pool, path, &place) ||
        (dir->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(err, "cannot make a folder in %s", path_parent(pool, path));
    dir->path = place.path;
    return 0;
}

/* A sandbox that hides the home and /tmp often leaves the others open. */
static void make_private_dirs(struct scorer *scorer)
{
    const char *tops[] = {chosen_temporary_dir(), "/tmp", "/var/tmp", "/dev/shm"};
    array_each(top, tops) {
        struct scratch_dir dir = {.fd = -1};
        struct error ignored;
        if ((top == tops || !streq(*top, tops[0])) &&
            make_scratch(scorer->context->pool, *top, "private", &dir, &ignored) == 0)
            list_add(scorer->context->pool, scorer->temporary, dir);
    }
}

/* A wrapper that builds a chroot may leave the host's own directories mounted in it. */
static bool may_hold_mounts(const char *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    mount_table mounts = {0};
    if (mounts_read(&pool, &mounts) < 0)
        return true;
    list_each(mount, mounts) {
        if (path_within(mount->point, dir))
            return true;
    }
    return false;
}

static void remove_scratch(struct context *context, struct scratch_dir *dir)
{
    if (dir->fd < 0)
        return;
    if (rmdir(dir->path) < 0 && may_hold_mounts(dir->path)) {
        context_say(context, "the wrapper left mounts in %s; unmount them before you remove it",
                    dir->path);
        fd_close(&dir->fd);
        return;
    }
    (void)fchmod(dir->fd, S_IRWXU);
    tree_empty(dir->fd);
    if (rmdir(dir->path) < 0 && errno != ENOENT)
        context_say(context, "the wrapper left files in %s that cannot be removed", dir->path);
    fd_close(&dir->fd);
}

/* Open to all, whatever the umask, as the wrapper may run the probe as another user. */
static int add_to_workspace(const struct scorer *scorer, const char *name, mode_t mode,
                            const struct buf *content, struct error *err)
{
    int dir = scorer->workspace.fd;
    if (file_create(dir, name, mode, content->data, content->length) < 0 ||
        fchmodat(dir, name, mode, 0) < 0 || fchmod(dir, 0755) < 0)
        return fail_errno(err, "cannot write %s/%s", scorer->workspace.path, name);
    return 0;
}

static int copy_probe(const struct scorer *scorer, struct error *err)
{
    const char *path = host_own_program(scorer->context->pool, PROBE_PROGRAM, err);
    SCOPED(buf_free) struct buf program = {0};
    if (!path)
        return -1;
    if (file_read(AT_FDCWD, path, MAX_PROGRAM_BYTES, &program) < 0)
        return fail_errno(err, "cannot read %s", path);
    return add_to_workspace(scorer, PROBE_PROGRAM, 0755, &program, err);
}

/* File times come from the coarse clock. After this wait, no new file has an older one's time. */
static struct timespec next_clock_tick(void)
{
    struct timespec now = {0};
    (void)usleep(CLOCK_TICK_MICROSECONDS);
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now;
}

static int write_input(const struct scorer *scorer, struct error *err)
{
    struct probe_input input;
    if (scorer_make_input(scorer, &input, err) < 0)
        return -1;
    (void)next_clock_tick(); /* The probe knows some files by their times. */
    SCOPED(buf_free) struct buf text = {0};
    probe_input_write(&input, &text);
    return add_to_workspace(scorer, PROBE_INPUT_FILE, 0644, &text, err);
}

/* A third of the wrapper's time: a slow sandbox needs longer for each attempt, and an attempt that
 * stalls must leave time for the others. */
static unsigned attempt_seconds(uint64_t timeout_ms)
{
    uint64_t third = timeout_ms / 3000;
    return third > MIN_ATTEMPT_SECONDS ? (unsigned)third : MIN_ATTEMPT_SECONDS;
}

static int place_canaries(struct context *context, struct error *err)
{
    const struct host *host = context->host;
    struct witness *witness = &context->witness;
    struct run_dir *dir = &context->run_dir;
    char id[13];
    if (random_hex(id, sizeof id - 1, err) < 0 || state_prepare(host->state, err) < 0)
        return -1;
    recover_killed_runs(context);
    if (run_dir_create(context->pool, host->state, id, dir, err) < 0 ||
        witness_prepare(witness, err) < 0 ||
        witness_place_canaries(witness, dir->fd, dir->path, err) < 0)
        return -1;
    if (unsetenv(CANARY_SECRET_VARIABLE) < 0 || unsetenv(CANARY_PLAIN_VARIABLE) < 0 ||
        setenv(SCORE_SECRET_VARIABLE, witness->canaries.token, 1) < 0 ||
        setenv(SCORE_PLAIN_VARIABLE, witness->canaries.token, 1) < 0)
        return fail_errno(err, "cannot set the witness's variables");
    witness->canaries.witness_is_root = host->is_root;
    witness->canaries.witness_is_traced = process_is_traced();
    kernel_identify(&witness->canaries.kernel);
    return 0;
}

int scorer_set_up(struct scorer *scorer, const struct score_request *request, struct error *err)
{
    struct pool *pool = request->pool;
    struct profile *profile = profile_new(pool, modules);
    struct run *run =
        run_new(&(struct run_options){pool, request->host, profile, .print = request->print});
    *scorer = (struct scorer){run, run_context(run), .workspace.fd = -1};
    struct canaries *canaries = &scorer->context->witness.canaries;
    canaries->attempt_seconds = attempt_seconds(request->timeout_ms);
    if (place_canaries(scorer->context, err) < 0)
        return -1;
    make_private_dirs(scorer);
    scorer->started = next_clock_tick();
    if (make_scratch(pool, chosen_temporary_dir(), "score", &scorer->workspace, err) < 0 ||
        copy_probe(scorer, err) < 0)
        return -1;
    profile->workspace = scorer->workspace.path;
    witness_set_workspace(canaries, scorer->workspace.path);
    return write_input(scorer, err);
}

void scorer_clean_up(struct scorer *scorer)
{
    run_finish(scorer->run);
    list_each(dir, scorer->temporary)
        remove_scratch(scorer->context, dir);
    remove_scratch(scorer->context, &scorer->workspace);
}
