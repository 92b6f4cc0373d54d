#include "launcher/modules/staging/apply.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"

/* The order in which changes land. Nothing is deleted before all that could replace it is there. In
 * a repository, nothing names what has not landed, and the index is never behind HEAD. */
enum step {
    STEP_ADD,
    STEP_REPLACE,
    STEP_REMOVE,
    STEP_FILL, /* the place of something of another type */
    STEP_OBJECTS,
    STEP_INDEX,
    STEP_REFS,
    STEP_HEAD,
    STEP_REMOVE_IN_GIT,
    STEP_FILL_IN_GIT,
    STEP_COUNT,
};

struct job {
    bool is_due;
    bool is_gits;
    bool is_nested; /* its draft is in that of its directory, and lands with that */
    const char *draft;
};

struct applier {
    const struct stage *stage;
    const change_list *changes;
    struct job *jobs; /* one for each change */
    struct copier copier;
    struct stat *owners; /* of each tree */
};

static int open_tree(const char *path)
{
    return fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
}

/* A kept home may have been removed since, and the review then skips its changes. */
static bool is_removed_home(const struct stage *stage, size_t tree)
{
    return stage_is_home(stage, tree) && access(stage->home, F_OK) < 0;
}

int changes_claim_trees(const struct stage *stage, struct error *err)
{
    for (size_t i = 0; i < stage->trees.count; i++) {
        const char *tree = stage->trees.items[i];
        if (is_removed_home(stage, i))
            continue;
        SCOPED_FD fd = open_tree(tree);
        if (fd < 0)
            return fail_errno(err, "cannot open %s", tree);
        /* Not every filesystem can lock a directory. */
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            return fail(err, "other changes are being applied to %s; try again", tree);
        (void)fd_take(&fd);
    }
    return files_override_modes() < 0 ? fail_errno(err, "cannot map your id into a user namespace")
                                      : 0;
}

bool change_blocks(const struct change *change, const struct selection *selection)
{
    return change->progress == PROGRESS_CONFLICT && (!change->hold || change->is_final) &&
           selection_has(selection, change);
}

bool change_is_due(const struct change *change, const struct selection *selection)
{
    return change->progress == PROGRESS_PENDING && !change->hold &&
           selection_has(selection, change);
}

void changes_remove_drafts(const change_list *changes)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings dirs = {0};
    list_each(change, *changes) {
        if (change->after)
            list_add(&pool, dirs, path_parent(&pool, change->path));
    }
    strings_sort(&dirs);
    list_each(path, dirs) {
        SCOPED(buf_free) struct buf listing = {0};
        SCOPED_FD dir = path > dirs.items && streq(path[-1], *path) ? -1 : open_tree(*path);
        if (dir < 0 || listing_read(dir, &listing) < 0)
            continue;
        listing_each(entry, listing.data, listing.length) {
            if (starts_with(entry->name, APPLY_DRAFT))
                stage_remove_entry(dir, entry->name);
        }
    }
}

/* A large apply takes a while, and the user may save a file in it. Fails with ESTALE if so, or if a
 * git of the host's has the file locked. */
static int check_unchanged(const struct change *change, const struct job *job, struct place host)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct stat now;
    struct stat lock = {0};
    if (place_stat(host, &now) < 0)
        return -1;
    if (job->is_gits)
        (void)place_stat((struct place){host.dir, pool_format(&pool, "%s.lock", host.name)}, &lock);
    errno = ESTALE;
    return !lock.st_mode && (!now.st_mode || stamp_describes(&change->reviewed, &now)) ? 0 : -1;
}

static int fail_to_apply(const char *verb, const struct change *change, const struct job *job,
                         struct error *err)
{
    if (errno != ESTALE)
        return fail_errno(err, "cannot %s %s", verb, change->path);
    (void)fail(err, "the host changed %s just now%s", change->path,
               job->is_gits ? ", or its git has it locked" : "");
    err->code = ESTALE;
    return -1;
}

/* A directory keeps the setgid bit that the host gave it. */
static int set_mode(struct place place, mode_t mode)
{
    SCOPED_FD fd = fd_open_beneath(place.dir, place.name, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    mode_t inherited = S_ISDIR(status.st_mode) ? status.st_mode & S_ISGID : 0;
    return fchmod(fd, (mode & STAGE_MODE_BITS) | inherited);
}

/* As in root's sandbox, new files belong to the tree's owner. */
static int make_draft(struct applier *applier, const struct change *change, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_PLACE source = PLACE_UNSET;
    SCOPED_PLACE draft = PLACE_UNSET;
    const struct stat *owner = &applier->owners[change->tree];
    if (place_open(AT_FDCWD, path, &draft) < 0 || draft.dir < 0 ||
        change_open_result(&pool, applier->stage, change, &source) < 0 ||
        (S_ISDIR(change->after) ? mkdirat(draft.dir, draft.name, 0700)
                                : copier_copy(&applier->copier, source, draft)) < 0)
        return -1;
    if (geteuid() == 0 &&
        fchownat(draft.dir, draft.name, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    copier_note(&applier->copier, source, path);
    return S_ISLNK(change->after) ? 0 : set_mode(draft, change->after);
}

static bool changes_only_a_mode(const struct change *change)
{
    return S_ISDIR(change->reviewed.mode) && S_ISDIR(change->after);
}

/* So that an apply that is resumed still gives one file all of its names. */
static void note_landed(struct applier *applier)
{
    list_each(change, *applier->changes) {
        SCOPED_PLACE staged = PLACE_UNSET;
        if (change->progress == PROGRESS_LANDED && S_ISREG(change->after) &&
            change_open_staged(applier->stage, change, &staged) == 0)
            copier_note(&applier->copier, staged, change->path);
    }
}

static int make_drafts(struct applier *applier, struct error *err)
{
    struct pool *pool = applier->stage->pool;
    const change_list *changes = applier->changes;
    note_landed(applier);
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        struct job *job = &applier->jobs[i];
        if (!job->is_due || !change->after || changes_only_a_mode(change))
            continue;
        const struct change *parent = changes_parent(changes, change);
        const char *dir = parent ? applier->jobs[parent - changes->items].draft : NULL;
        job->is_nested = dir;
        job->draft =
            dir ? path_join(pool, dir, path_name(change->path))
                : pool_format(pool, "%s/" APPLY_DRAFT "-%zu", path_parent(pool, change->path), i);
        if (make_draft(applier, change, job->draft) < 0)
            return fail_to_apply("write", change, job, err);
    }
    return 0;
}

static int flush_trees(const struct stage *stage, struct error *err)
{
    for (size_t i = 0; i < stage->trees.count; i++) {
        SCOPED_FD fd = open_tree(stage->trees.items[i]);
        if (!is_removed_home(stage, i) && (fd < 0 || syncfs(fd) < 0))
            return fail_errno(err, "cannot write %s to disk", stage->trees.items[i]);
    }
    return 0;
}

static int check_all(const struct applier *applier, struct error *err)
{
    for (size_t i = 0; i < applier->changes->count; i++) {
        const struct change *change = &applier->changes->items[i];
        const struct job *job = &applier->jobs[i];
        SCOPED_PLACE host = PLACE_UNSET;
        if (job->is_due && !job->is_nested &&
            (place_open(AT_FDCWD, change->path, &host) < 0 ||
             check_unchanged(change, job, host) < 0))
            return fail_to_apply("inspect", change, job, err);
    }
    return 0;
}

static bool removes(const struct change *change)
{
    return change->aside != ASIDE_STAGED && change_needs_removal(change);
}

static enum step step_of(const struct change *change, const struct job *job)
{
    if (removes(change))
        return job->is_gits ? STEP_FILL_IN_GIT : STEP_FILL;
    if (!job->is_gits)
        return change->reviewed.mode ? STEP_REPLACE : STEP_ADD;
    const char *name = path_name(change->path);
    if (strstr(change->path, "/objects/") || starts_with(name, "sharedindex."))
        return STEP_OBJECTS;
    return streq(name, "index") ? STEP_INDEX : streq(name, "HEAD") ? STEP_HEAD : STEP_REFS;
}

/* Where a filesystem cannot refuse to replace a file, the review's look for a free name must do. */
static int rename_to_new(int dir, const char *from, const char *to)
{
    int result = renameat2(dir, from, dir, to, RENAME_NOREPLACE);
    return result < 0 && errno == EINVAL ? renameat(dir, from, dir, to) : result;
}

static int move_aside(const struct stage *stage, const struct change *change, int dir,
                      const char *from)
{
    SCOPED(pool_free) struct pool pool = {0};
    return rename_to_new(dir, from, change_aside_name(&pool, stage, change));
}

static int remove_old(const struct stage *stage, const struct change *change, const struct job *job)
{
    SCOPED_PLACE host = PLACE_UNSET;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || check_unchanged(change, job, host) < 0)
        return -1;
    if (host.dir < 0)
        return 0;
    int result = change->aside ? move_aside(stage, change, host.dir, host.name)
                               : unlinkat(host.dir, host.name,
                                          S_ISDIR(change->reviewed.mode) ? AT_REMOVEDIR : 0);
    return result == 0 || errno == ENOENT ? 0 : -1;
}

/* A file is replaced and never written to, so its other names on the host keep their content. */
static int put_in_place(const struct stage *stage, const struct change *change,
                        const struct job *job)
{
    SCOPED_PLACE host = PLACE_UNSET;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || host.dir < 0)
        return -1;
    if (changes_only_a_mode(change))
        return set_mode(host, change->after);
    if (change->aside == ASIDE_STAGED)
        return move_aside(stage, change, host.dir, path_name(job->draft));
    if (check_unchanged(change, job, host) < 0 ||
        (change->aside && !removes(change) && move_aside(stage, change, host.dir, host.name) < 0))
        return -1;
    return renameat(host.dir, path_name(job->draft), host.dir, host.name);
}

static int take_step(const struct applier *applier, enum step step, struct error *err)
{
    size_t count = applier->changes->count;
    bool is_removal = step == STEP_REMOVE || step == STEP_REMOVE_IN_GIT;
    for (size_t done = 0; done < count; done++) {
        size_t i = is_removal ? count - 1 - done : done;
        const struct change *change = &applier->changes->items[i];
        const struct job *job = &applier->jobs[i];
        if (!job->is_due || job->is_nested)
            continue;
        if (is_removal && removes(change) && job->is_gits == (step == STEP_REMOVE_IN_GIT) &&
            remove_old(applier->stage, change, job) < 0)
            return fail_to_apply("remove", change, job, err);
        if (change->after && step_of(change, job) == step &&
            put_in_place(applier->stage, change, job) < 0)
            return fail_to_apply("write", change, job, err);
    }
    return 0;
}

/* The first flush finds a full disk where writes are delayed. After the second, the stage can go.
 */
static int apply_all(struct applier *applier, struct error *err)
{
    if (make_drafts(applier, err) < 0 || flush_trees(applier->stage, err) < 0 ||
        check_all(applier, err) < 0)
        return -1;
    for (enum step step = 0; step < STEP_COUNT; step++) {
        if (take_step(applier, step, err) < 0)
            return -1;
    }
    return flush_trees(applier->stage, err);
}

static int keep_rest(struct stage *stage, const change_list *changes,
                     const struct selection *selection, struct error *err)
{
    change_list rest = {0};
    list_each(change, *changes) {
        bool is_held = change->hold == HOLD_PROTECTED || change->hold == HOLD_BARRED;
        if (!change->is_derived &&
            (is_held || (change->progress != PROGRESS_LANDED && !selection_has(selection, change))))
            list_add(stage->pool, rest, *change);
    }
    if (stage_store_changes(stage, &rest, err) < 0)
        return -1;
    if (rest.count == 0)
        return stage_remove(stage, err);
    (void)unlinkat(stage->fd, STAGE_APPLYING_FILE, 0);
    return 0;
}

/* A directory that is to be removed goes after all that is in it, a repository's files included. */
static struct job *plan_jobs(const struct stage *stage, const change_list *changes,
                             const struct selection *selection)
{
    struct job *jobs = pool_alloc(stage->pool, changes->count * sizeof *jobs);
    list_each(gitdir, stage->gitdirs) {
        change_list inner = changes_beneath(changes, *gitdir);
        if (changes_find(changes, *gitdir))
            continue;
        list_each(change, inner)
            jobs[change - changes->items].is_gits = true;
    }
    for (size_t i = 0; i < changes->count; i++)
        jobs[i].is_due = change_is_due(&changes->items[i], selection);
    return jobs;
}

int changes_apply(struct stage *stage, const change_list *changes,
                  const struct selection *selection, struct error *err)
{
    struct stat *owners = pool_alloc(stage->pool, stage->trees.count * sizeof *owners);
    for (size_t i = 0; i < stage->trees.count; i++) {
        if (lstat(stage->trees.items[i], &owners[i]) < 0 && !is_removed_home(stage, i))
            return fail_errno(err, "cannot inspect %s", stage->trees.items[i]);
    }
    if (changes_are_half_applied(stage))
        changes_remove_drafts(changes);
    else if (file_create(stage->fd, STAGE_APPLYING_FILE, 0600, "", 0) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);

    struct applier applier = {stage,
                              changes,
                              plan_jobs(stage, changes, selection),
                              {stage->pool, AT_FDCWD, NULL},
                              owners};
    int result = changes->count > 0 ? apply_all(&applier, err) : 0;
    copier_free(&applier.copier);
    if (result < 0) {
        changes_remove_drafts(changes);
        return fail_advise(err, "fix that, and run 'astbox apply %s' again to finish", stage->id);
    }
    return keep_rest(stage, changes, selection, err);
}
