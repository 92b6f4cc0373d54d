/* Reads the upper layers, as overlayfs writes them: a deletion is a 0:0 character device, and a
 * directory that was made in place of another is marked as opaque. */
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "probe/staging.h"
#include "programs/stage/checkouts.h"
#include "programs/stage/protocol.h"
#include "programs/stage/saver.h"

enum {
    BYTES_PER_CHANGE = 96 /* in the stored list, at most, besides the path */
};

struct dir_state {
    bool hides_host; /* what the upper layer lacks here was deleted */
    bool was_moved;  /* on the host during the run, so an old file in it is new at its path */
};

struct sealer {
    const struct stage *stage;
    int layers;
    size_t tree;
    struct saver saver;
    struct error *err;
    change_list changes;
    size_t bytes;
    bool deletes_a_file;
};

/* One name, on both sides. */
struct pair {
    const char *path;
    struct place staged;
    struct place host;
    struct stat after;
    struct stat before;
};

static bool get_mark(struct place place, const char *mark, char *value)
{
    SCOPED_FD fd = fd_open_beneath(place.dir, place.name, O_RDONLY | O_NONBLOCK);
    return fd >= 0 && fgetxattr(fd, mark, value, value ? 1 : 0) >= 0;
}

static bool is_opaque(struct place place)
{
    char value = 0;
    return get_mark(place, "user.overlay.opaque", &value) && value == 'y';
}

/* A file that was only opened or touched is in the layer too. One that gained a name counts as
 * changed, so that both names land as one file. */
static bool differs(const struct pair *pair)
{
    mode_t mode = pair->after.st_mode;
    if ((mode ^ pair->before.st_mode) & (S_IFMT | STAGE_MODE_BITS))
        return true;
    if (S_ISREG(mode) && pair->after.st_nlink > 1)
        return true;
    return (S_ISREG(mode) || S_ISLNK(mode)) && !places_match(pair->staged, pair->host);
}

/* A file that came from the host and is no longer there was either renamed by the run, or deleted
 * by the host. The second would have changed the host's directory. */
static bool host_changed(const struct pair *pair, const struct change *change, int64_t since_ns)
{
    if (pair->before.st_mode)
        return changed_since(&pair->before, since_ns);
    struct stat dir;
    return change->was_renamed && pair->after.st_nlink == 1 &&
           (pair->host.dir < 0 ||
            (fstat(pair->host.dir, &dir) == 0 && changed_since(&dir, since_ns)));
}

/* Finds out whether the host has changed the path too. A change that an earlier run of the stage
 * made is still measured against what the host had then. */
static void date_change(const struct sealer *sealer, const struct pair *pair,
                        const struct dir_state *state, struct change *change)
{
    const struct stage *stage = sealer->stage;
    const struct change *earlier = changes_find(&sealer->saver.earlier, change->path);
    change->was_renamed = !pair->before.st_mode && S_ISREG(pair->after.st_mode) &&
                          get_mark(pair->staged, "user.overlay.origin", NULL);
    if (earlier) {
        change->before = earlier->before;
        change->clashed = earlier->clashed;
        change->was_renamed |= earlier->was_renamed;
        return;
    }
    int64_t since_ns =
        saver_was_covered(&sealer->saver, change->path) ? stage->started_ns : stage->since_ns;
    change->clashed =
        host_changed(pair, change, since_ns) || (state->was_moved && pair->before.st_mode);
}

/* Returns 1 if either side is a directory to go into, and then updates *STATE for it. */
static int compare(struct sealer *sealer, struct pair pair, struct dir_state *state)
{
    struct pool *pool = sealer->stage->pool;
    if (place_stat(pair.staged, &pair.after) < 0 || place_stat(pair.host, &pair.before) < 0)
        return -1;
    if (S_ISCHR(pair.after.st_mode) && pair.after.st_rdev == 0)
        pair.after = (struct stat){0};

    struct change change = {pair.path, sealer->tree, stamp_of(&pair.before),
                            .after = pair.after.st_mode, .staged = pair.after.st_mode};
    bool has_dir = S_ISDIR(pair.after.st_mode) || S_ISDIR(pair.before.st_mode);
    bool is_listed = change_is_too_deep(&change) || differs(&pair);
    if (!is_listed && !has_dir)
        return 0;
    if (is_listed) {
        change.path = pool_copy(pool, pair.path);
        date_change(sealer, &pair, state, &change);
        sealer->deletes_a_file |= S_ISREG(pair.before.st_mode) && !S_ISREG(pair.after.st_mode);
        list_add(pool, sealer->changes, change);
    }
    sealer->bytes += strlen(change.path) + BYTES_PER_CHANGE;
    errno = E2BIG;
    if (sealer->bytes > CHANGES_MAX_BYTES)
        return -1;
    if (!has_dir || change_is_too_deep(&change))
        return 0;
    state->hides_host |= !S_ISDIR(pair.after.st_mode) || is_opaque(pair.staged);
    state->was_moved |= moved_since(&pair.before, sealer->stage->since_ns);
    return 1;
}

static int compare_entry(struct sealer *sealer, struct walk_dir *dir, int staged, int host,
                         const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    /* The probe's file is still there if astbox was killed while the probe ran. */
    if (starts_with(name, CANARY_WRITE_PREFIX) && streq(dir->path, sealer->stage->workspace))
        return 0;
    struct pair pair = {path_join(&pool, dir->path, name), {staged, name}, .host = {host, name}};
    struct dir_state state = *(struct dir_state *)dir->state;
    int result = compare(sealer, pair, &state);
    if (result == 1)
        *(struct dir_state *)walk_descend(dir, name) = state;
    return result;
}

/* DIR has the host's path, and is opened in the upper layer. Either side may lack it. */
static int compare_dir(struct sealer *sealer, struct walk_dir *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *upper = layer_path(&pool, sealer->stage, sealer->tree, dir->path);
    dir->fd = fd_open_beneath(sealer->layers, upper, O_RDONLY | O_DIRECTORY);
    if (dir->fd < 0 ? !errno_is_no_such_dir() : walk_list(dir) < 0)
        return -1;
    bool hides_host = ((struct dir_state *)dir->state)->hides_host;
    SCOPED_FD host =
        fd_open_beneath(AT_FDCWD, dir->path, (hides_host ? O_RDONLY : O_PATH) | O_DIRECTORY);
    if (host < 0 && !errno_is_no_such_dir())
        return -1;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (compare_entry(sealer, dir, dir->fd, host, entry->name) < 0)
            return -1;
    }

    SCOPED(buf_free) struct buf hidden = {0};
    if (hides_host && host >= 0 && listing_read(host, &hidden) < 0)
        return -1;
    listing_each(entry, hidden.data, hidden.length) {
        struct stat status;
        if (place_stat((struct place){dir->fd, entry->name}, &status) < 0 ||
            (!status.st_mode && compare_entry(sealer, dir, -1, host, entry->name) < 0))
            return -1;
    }
    return 0;
}

static int fail_to_compare(const char *path, struct error *err)
{
    if (errno == E2BIG)
        return fail(err, "the run made too many changes: their paths take over %d MiB",
                    CHANGES_MAX_BYTES >> 20);
    return fail_errno(err, "cannot compare %s with what is staged", path);
}

static int visit(void *data, struct walk_dir *dir)
{
    struct sealer *sealer = data;
    return compare_dir(sealer, dir) < 0 ? fail_to_compare(dir->path, sealer->err) : 0;
}

static int compare_tree(struct sealer *sealer, struct error *err)
{
    const char *top = sealer->stage->trees.items[sealer->tree];
    SCOPED_PLACE staged = PLACE_UNSET;
    SCOPED_PLACE host = PLACE_UNSET;
    if (place_open(sealer->layers, stage_upper(sealer->stage->pool, sealer->tree), &staged) < 0 ||
        place_open(AT_FDCWD, top, &host) < 0)
        return fail_to_compare(top, err);
    struct stat status;
    if (place_stat(staged, &status) == 0 && !status.st_mode) /* init never mounted this tree */
        return 0;
    /* Without the host's directory every file would be listed as new, and the list is final. */
    bool is_gone = place_stat(host, &status) == 0 && !S_ISDIR(status.st_mode);
    if (is_gone && stage_is_home(sealer->stage, sealer->tree))
        return 0;
    if (is_gone && !sealer->stage->in_memory)
        return fail(err, "the folder %s is gone; put it back, or discard the run", top);

    struct dir_state state = {0};
    int result = compare(sealer, (struct pair){top, staged, .host = host}, &state);
    if (result < 0)
        return fail_to_compare(top, err);
    struct walk walk = {AT_FDCWD, visit, sealer, .state_size = sizeof state};
    if (result == 1)
        *(struct dir_state *)walk_add(&walk, top) = state;
    return walk_tree(&walk);
}

static int make_dirs(int root, const char *path)
{
    if (mkdirat(root, path, 0700) == 0 || errno == EEXIST)
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    const char *parent = path_parent(&pool, path);
    if (errno != ENOENT || !*parent || make_dirs(root, parent) < 0)
        return -1;
    return mkdirat(root, path, 0700);
}

/* The list has the deletions and the modes, so only content needs saving. A change's directories
 * were directories in memory too, so no link can have been saved in their place. */
static int save(const struct sealer *sealer, struct copier *copier, const struct change *change)
{
    struct pool *pool = sealer->stage->pool;
    const char *path = layer_path(pool, sealer->stage, change->tree, change->path);
    SCOPED_PLACE from = PLACE_UNSET;
    SCOPED_PLACE to = PLACE_UNSET;
    if (make_dirs(copier->root, path_parent(pool, path)) < 0 ||
        place_open(sealer->layers, path, &from) < 0 || place_open(copier->root, path, &to) < 0 ||
        copier_copy(copier, from, to) < 0)
        return -1;
    copier_note(copier, from, path);
    return 0;
}

static int save_all(const struct sealer *sealer, struct error *err)
{
    const struct stage *stage = sealer->stage;
    SCOPED_FD disk = fd_open_beneath(stage->fd, stage->is_running ? STAGE_PREVIEW : STAGE_SAVING,
                                     O_RDONLY | O_DIRECTORY);
    SCOPED(copier_free) struct copier copier = {stage->pool, disk, NULL};
    list_each(change, sealer->changes) {
        /* While the command runs, a file may go at any time. */
        if (change_has_content(change) && (disk < 0 || save(sealer, &copier, change) < 0) &&
            !(stage->is_running && (errno == ENOENT || errno == EBADF)))
            return fail_errno(err, "cannot save %s in %s", change->path, stage->dir);
    }
    return 0;
}

/* With no base, a file that the host lacks was more likely renamed by the run than deleted by the
 * host, if the run deleted a file. */
static void settle_missing(const struct sealer *sealer, struct change *change)
{
    if (change->before.mode || changes_find(&sealer->saver.earlier, change->path))
        return;
    change->clashed = (change->clashed && !sealer->deletes_a_file) ||
                      base_identity(sealer->stage, BASE_FILE, change->path);
}

/* Git's objects never change, and its other files were saved at the start. */
static void save_bases(struct sealer *sealer)
{
    const struct stage *stage = sealer->stage;
    checkout_list checkouts = {0};
    list_each(change, sealer->changes) {
        if (!S_ISREG(change->before.mode) || strstr(change->path, ".git/objects/") ||
            saver_save(&sealer->saver, change->tree, change->path, S_ISREG(change->after)) ||
            !change->clashed || saver_was_covered(&sealer->saver, change->path))
            continue;
        if (checkouts.count == 0)
            checkouts = checkouts_find(stage);
        const struct git_repository *checkout = checkouts_holding(&checkouts, change->path);
        if (checkout)
            (void)base_link(stage, checkout->worktree, change->path);
    }
    if (!stage->is_running)
        bases_prune(stage, &sealer->changes);
}

static int seal(const struct stage *stage, int memory, change_list *changes, struct error *err)
{
    SCOPED_FD disk = fd_open_beneath(stage->fd, STAGE_LAYERS, O_RDONLY | O_DIRECTORY);
    if (disk < 0)
        return fail_errno(err, "cannot open %s", stage->dir);
    struct sealer sealer = {stage, memory >= 0 ? memory : disk, .err = err};
    if (saver_start(&sealer.saver, stage, err) < 0)
        return -1;
    for (; sealer.tree < stage->trees.count; sealer.tree++) {
        if (compare_tree(&sealer, err) < 0)
            return -1;
    }
    changes_sort(&sealer.changes);
    list_each(change, sealer.changes)
        settle_missing(&sealer, change);
    if (memory >= 0 && save_all(&sealer, err) < 0)
        return -1;
    save_bases(&sealer);
    *changes = sealer.changes;
    return 0;
}

int stage_seal_main(void *data, int channel)
{
    const struct stage_request *request = data;
    change_list changes = {0};
    struct error err;
    int result = seal(request->stage, request->memory, &changes, &err);
    return stage_send_changes(channel, result, changes, &err);
}
