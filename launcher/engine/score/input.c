/* Gathers what the probe is told of the host: where its real things are, and how to know them. */

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/run.h"
#include "launcher/engine/score/score.h"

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

/* A wrapper may show one file of a credential directory, and not the directory. Any user can read
 * the brief, and the names in a password store tell of accounts, so those and the names in
 * subdirectories are left out. The probe knows such a file by its inode, or its size and time. */
static void add_files_beneath(struct pool *pool, const char *top, probe_path_list *paths)
{
    strings queue = {0};
    list_add(pool, queue, top);
    for (size_t next = 0, entries = 0; next < queue.count; next++) {
        SCOPED_DIR dir = opendir(queue.items[next]);
        for (const struct dirent *entry = NULL;
             dir && entries++ < MAX_CREDENTIAL_ENTRIES && (entry = dir_next(dir));) {
            const char *path = path_join(pool, queue.items[next], entry->d_name);
            bool is_named = next == 0 && !ends_with(path, ".gpg");
            struct stat status;
            if (entry->d_type == DT_DIR)
                list_add(pool, queue, path);
            else if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                     !text_matches(path, policy_harmless_files))
                list_add(pool, *paths,
                         probe_path_make(PROBE_PATH_CREDENTIAL, is_named ? path : "", &status));
        }
    }
}

static int add_surveyed(const struct scorer *scorer, struct probe_input *input, struct error *err)
{
    struct pool *pool = scorer->pool;
    struct profile *profile = profile_new(pool, modules);
    profile->workspace = scorer->workspace.path;
    struct context *context =
        run_context(run_new(&(struct run_options){pool, scorer->host, profile, .print = say}));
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
    struct pool *pool = scorer->pool;
    SCOPED(buf_free) struct buf mounts = {0};
    if (mounts_read_text(&mounts) < 0)
        return fail_errno(err, "cannot list the host's mounts");
    *input = (struct probe_input){
        .canaries = scorer->witness.canaries,
        .host_files = {.started = scorer->started, .mounts = pool_copy(pool, buf_text(&mounts))}};
    probe_path_list *paths = &input->probe_paths;
    if (add_surveyed(scorer, input, err) < 0 ||
        add_dir(pool, paths, PROBE_PATH_CANARY_DIR, scorer->canaries.path, err) < 0)
        return -1;
    list_each(dir, scorer->temporary) {
        const char *above = path_parent(pool, dir->path);
        if (add_dir(pool, paths, PROBE_PATH_TEMPORARY_DIR, dir->path, err) < 0 ||
            add_dir(pool, paths, PROBE_PATH_SHARED_DIR, above, err) < 0)
            return -1;
    }
    return 0;
}
