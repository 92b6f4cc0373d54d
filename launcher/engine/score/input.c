/* Builds the probe's input: the host's paths for it to try, and how to recognise each. */
#include <fcntl.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/engine/score/scorer.h"

enum {
    MAX_CREDENTIAL_ENTRIES = 4096
};

static int add_dir(struct pool *pool, probe_path_list *paths, enum probe_path_kind kind,
                   const char *path, struct error *err)
{
    struct resolved place;
    if (!resolve_existing(pool, path, &place))
        return fail_errno(err, "cannot inspect %s", path);
    list_add(pool, *paths, probe_path_make(kind, place.path, &place.status));
    return 0;
}

struct credential_walk {
    struct pool *pool;
    probe_path_list *paths;
    size_t entries;
};

/* Any user can read the probe's input, and the names in a password store reveal accounts. So those
 * names, and all names in subdirectories, are left out. The probe recognises such a file by its
 * inode, or by its size and time. */
static int add_files_in(void *data, struct walk_dir *dir)
{
    struct credential_walk *search = data;
    if (walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (search->entries++ == MAX_CREDENTIAL_ENTRIES)
            return -1;
        const char *path = path_join(search->pool, dir->path, entry->name);
        bool is_named = dir->depth == 0 && !ends_with(path, ".gpg");
        struct stat status;
        if (entry->type == DT_DIR)
            walk_descend(dir, entry->name);
        else if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                 !text_matches(path, policy_harmless_files))
            list_add(search->pool, *search->paths,
                     probe_path_make(PROBE_PATH_CREDENTIAL, is_named ? path : "", &status));
    }
    return 0;
}

/* A wrapper may show one file of a credential directory, and not the directory. */
static void add_files_beneath(struct pool *pool, const char *top, probe_path_list *paths)
{
    struct credential_walk search = {pool, paths, 0};
    struct walk walk = {AT_FDCWD, add_files_in, &search, .is_breadth_first = true};
    walk_add(&walk, top);
    (void)walk_tree(&walk);
}

static int add_from_modules(struct context *context, struct probe_input *input, struct error *err)
{
    struct pool *pool = context->pool;
    if (run_find_probe_paths(context, err) < 0)
        return -1;
    list_each(known, context->view.probe_paths) {
        if (known->kind != PROBE_PATH_GUARDED)
            list_add(pool, input->probe_paths, *known);
        if (known->kind == PROBE_PATH_CREDENTIAL && S_ISDIR(known->mode))
            add_files_beneath(pool, known->path, &input->probe_paths);
    }
    input->host_files.home = context->view.home;
    list_each(bind, context->view.binds) {
        if (!bind_is_asked_for(bind))
            list_add(pool, input->host_files.installed, bind->path);
    }
    return 0;
}

int scorer_make_input(const struct scorer *scorer, struct probe_input *input, struct error *err)
{
    struct context *context = scorer->context;
    struct pool *pool = context->pool;
    SCOPED(buf_free) struct buf mounts = {0};
    if (mounts_read_text(&mounts) < 0)
        return fail_errno(err, "cannot list the host's mounts");
    *input = (struct probe_input){
        .canaries = context->witness.canaries,
        .host_files = {.started = scorer->started, .mounts = pool_copy(pool, buf_text(&mounts))}};
    probe_path_list *paths = &input->probe_paths;
    if (add_from_modules(context, input, err) < 0 ||
        add_dir(pool, paths, PROBE_PATH_CANARY_DIR, context->run_dir.path, err) < 0)
        return -1;
    list_each(dir, scorer->temporary) {
        const char *above = path_parent(pool, dir->path);
        if (add_dir(pool, paths, PROBE_PATH_TEMPORARY_DIR, dir->path, err) < 0 ||
            add_dir(pool, paths, PROBE_PATH_SHARED_DIR, above, err) < 0)
            return -1;
    }
    return 0;
}
