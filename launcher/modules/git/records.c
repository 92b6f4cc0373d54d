/* Acts on the records of the pre-run scan. Each one here can only make the sandbox show less of the
 * host, or let it write less. Those that could do more are in outside.c. */
#include "common/path.h"
#include "launcher/modules/git/state.h"
#include "launcher/modules/settings/settings.h"

static const char *const guard_reasons[GUARD_COUNT] = {
    [GUARD_CONFIG] = "git configuration",
    [GUARD_HOOKS] = "git hooks",
    [GUARD_HOOK] = "a git hook",
    [GUARD_PROGRAM] = "a program that git runs",
    [GUARD_DOT_GIT] = "names the repository",
    [GUARD_WORKTREE_LINK] = "ties a worktree to its repository",
};

static const char *const home_files[HOME_FILE_COUNT] = {
    [HOME_FILE_ATTRIBUTES] = GIT_MASK_ATTRIBUTES_FILE,
    [HOME_FILE_IGNORE] = ".config/git/ignore",
    [HOME_FILE_CONFIG] = ".gitconfig",
};

bool git_resolve_exactly(struct pool *pool, const char *path, mode_t type, struct resolved *file)
{
    return resolve_existing(pool, path, file) && file->links.count == 0 &&
           (file->status.st_mode & S_IFMT) == type;
}

static bool add_checkout(struct git *git, const struct git_record *record)
{
    struct pool *pool = git->context->pool;
    list_add(pool, git->checkouts,
             (struct git_checkout){pool_copy(pool, record->path), pool_copy(pool, record->gitdir),
                                   pool_copy(pool, record->common), record->number});
    return record->number == 20 || record->number == 32;
}

static void add_gitdir(struct context *context, const char *path)
{
    struct resolved dir;
    if (!git_resolve_exactly(context->pool, path, S_IFDIR, &dir))
        return;
    list_add(context->pool, context->view.prerun.gitdirs, dir.path);
    list_add(context->pool, context->view.pins, dir.path);
}

/* A record about a regular file. One that is no longer there is passed over. */
static void handle_file(struct git *git, const struct git_record *record)
{
    struct context *context = git->context;
    struct view *view = &context->view;
    struct pool *pool = context->pool;
    struct resolved file;
    if (!git_resolve_exactly(pool, record->path, S_IFREG, &file))
        return;
    if (record->kind == RECORD_WORKTREE_FILE && ends_with(file.path, "/.git")) {
        /* A worktree that is not shown looks deleted, and git would prune what it knows of it. An
         * empty .git file is enough to stop that. */
        list_add(pool, view->generated_files,
                 (struct generated){file.path, "", "another worktree"});
    } else if (record->kind == RECORD_INCLUDE) {
        strings_add_once(pool, &git->includes, file.path);
        secrets_add_git_config(context, file.path);
    } else if (record->kind == RECORD_SECRET_CONFIG && view_bind_at(view, file.path)) {
        view_add_probe_path(context, PROBE_PATH_WORKSPACE_SECRET, &file);
        if (secrets_search(context)->masks_secrets)
            view_add_mask(context, &file, MASK_GIT_CONFIG, pool_copy(pool, record->content));
    } else if (record->kind == RECORD_EXCLUDE && ends_with(file.path, "/info/exclude")) {
        view_add_mask(context, &file, MASK_GIT_EXCLUDE, pool_copy(pool, record->content));
    }
}

static bool handle_mask(struct git *git, const struct git_record *record)
{
    struct view *view = &git->context->view;
    struct mask *mask =
        record->number < view->masks.count ? &view->masks.items[record->number] : NULL;
    if (!mask || mask->role >= MASK_RESOLVER || !view_is_writable(view, mask->path))
        return false;
    if (record->kind == RECORD_UNREADABLE)
        mask->unreadable = true;
    else
        git_index_add_untracked(git, mask->path, strlen(mask->content));
    return true;
}

/* In a staged run git may change a repository's own configuration, which `apply` merges. */
static void add_guard(struct context *context, const char *path, enum git_guard why)
{
    struct pool *scratch = &context->scratch;
    struct resolved file;
    bool is_merged =
        context->spec.is_staged && why == GUARD_CONFIG &&
        (ends_with(path, "/config") || ends_with(path, "/config.worktree")) &&
        git_resolve_exactly(scratch, path, S_IFREG, &file) &&
        git_resolve_exactly(scratch, path_join(scratch, path_parent(scratch, path), "HEAD"),
                            S_IFREG, &file);
    if (!is_merged)
        view_add_guard(context, path, guard_reasons[why]);
}

static bool add_home_file(struct context *context, const struct git_record *record)
{
    struct pool *pool = context->pool;
    bool is_for_branch = record->kind == RECORD_BRANCH_FILE;
    if (!record->content ||
        record->number >= (is_for_branch ? GIT_MAX_BRANCH_FILES : HOME_FILE_COUNT))
        return false;
    const char *name = is_for_branch ? pool_format(pool, GIT_BRANCH_FILE, record->number)
                                     : home_files[record->number];
    list_add(pool, context->view.generated_files,
             (struct generated){git_home_path(context, name), pool_copy(pool, record->content),
                                "for git"});
    return true;
}

static bool handle_text(struct context *context, const struct git_record *record)
{
    struct pool *pool = context->pool;
    struct prerun_state *prerun = &context->view.prerun;
    const char *text = record->text;
    if (record->kind == RECORD_WARNING)
        context_warn(context, "%.8192s", text);
    else if (record->kind == RECORD_NOTICE)
        settings_say(context, pool_format(pool, "%.8192s", text));
    else if (record->kind == RECORD_WORKTREE_PATH && text[0] && text[0] != '/')
        strings_add_once(pool, &prerun->worktree_paths, pool_copy(pool, text));
    else if (record->kind == RECORD_GUARD && text[0] == '/' && record->number < GUARD_COUNT)
        add_guard(context, text, record->number);
    else
        return false;
    return true;
}

bool git_handle_prerun_record(void *data, struct helper *helper, const struct git_record *record)
{
    struct git *git = data;
    struct context *context = git->context;
    struct resolved parent;
    switch (record->kind) {
    case RECORD_OPEN:
        return git_handle_open(git, helper, record);
    case RECORD_OUTER_REPOSITORY:
        return git_handle_outer_repository(git, helper, record);
    case RECORD_ALTERNATES:
        return git_handle_alternates(git, record);
    case RECORD_HOME_OF:
        return git_handle_home_of(helper, record);
    case RECORD_CHECKOUT:
        return add_checkout(git, record);
    case RECORD_GITDIR:
        add_gitdir(context, record->path);
        return true;
    case RECORD_GUARD_LINK:
        if (git_resolve_exactly(&context->scratch, path_parent(&context->scratch, record->path),
                                S_IFDIR, &parent))
            view_guard_link(context, record->path, guard_reasons[GUARD_DOT_GIT]);
        return true;
    case RECORD_SECRET_CONFIG:
    case RECORD_EXCLUDE:
        if (!record->content)
            return false;
        /* fall through */
    case RECORD_WORKTREE_FILE:
    case RECORD_INCLUDE:
        handle_file(git, record);
        return true;
    case RECORD_UNTRACKED:
    case RECORD_UNREADABLE:
        return handle_mask(git, record);
    case RECORD_HOME_FILE:
    case RECORD_BRANCH_FILE:
        return add_home_file(context, record);
    case RECORD_USER_HOOKS:
    case RECORD_USER_CERTIFICATES:
    case RECORD_PLACE_CERTIFICATES:
        return git_handle_user_path(git, helper, record);
    default:
        return record->text && handle_text(context, record);
    }
}
