/* Chooses the configuration files that git may rewrite a private copy of: those of the workspace's
 * own repository and its submodules. Any other stays read-only, as does the one that a linked
 * worktree shares. */
#include "common/path.h"
#include "launcher/modules/git/state.h"

void offer_git_copy(struct git *git, const struct resolved *file, const char *text)
{
    list_each(offer, git->git_configs) {
        if (streq(offer->file.path, file->path))
            return;
    }
    if (file->links.count == 0 && ends_with(file->path, "/config"))
        list_add(git->scratch, git->git_configs,
                 (struct git_config_file){*file, pool_copy(git->scratch, text)});
}

/* Not so one that the user granted, for writing or for reading. A copy of one that is masked would
 * show it. */
static bool is_only_guarded(const struct view *view, const char *path)
{
    list_each(mask, view->masks) {
        if (mask->role != MASK_GIT_CONFIG && path_within(path, mask->path))
            return false;
    }
    return view_is_writable(view, path) && !streq(view_bind_at(view, path)->path, path);
}

static struct mask *mask_at(const struct view *view, const char *path)
{
    list_each(mask, view->masks) {
        if (streq(mask->path, path))
            return mask;
    }
    return NULL;
}

static void add_copy(struct git *git, const struct git_config_file *config)
{
    struct pool *pool = git->pool;
    struct view *view = git->view;
    const char *path = config->file.path;
    const char *text = pool_copy(pool, config->text);
    const char *copy = pool_format(pool, GIT_COPIES_DIR "/%zu", git->copies.count);
    list_add(pool, git->copies, (struct git_copy){path, text});
    if (git->copies.count == 1)
        list_add(pool, view->mounts,
                 (struct mount){GIT_COPIES_DIR, MOUNT_SCRATCH, "for git", .writable = true});
    list_add(pool, view->mounts,
             (struct mount){copy, MOUNT_FILE, "a copy of git's configuration", text,
                            .is_read_only_file = true});

    if (!mask_at(view, path))
        view_add_mask(git->context, &config->file, MASK_GIT_COPY, "");
    /* The same file may have been covered more than once, and the first cover is the one used. */
    struct mask *mask = mask_at(view, path);
    mask->content = copy;
    mask->status.st_mode = S_IFLNK;
}

void plan_git_copies(struct git *git)
{
    struct view *view = git->view;
    const char *own = path_join(git->scratch, view->workspace, ".git");
    if (!git->context->spec.has_fresh_root || git->context->spec.is_staged ||
        view->prerun.protected_roots.count + view->prerun.protected_passed.count > 0)
        return;
    list_each(config, git->git_configs) {
        const char *path = config->file.path;
        if (path_within(path, own) && is_only_guarded(view, path) &&
            strings_contain(&view->prerun.gitdirs, path_parent(git->scratch, path)))
            add_copy(git, config);
    }
}
