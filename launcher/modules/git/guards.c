/* Finds the repositories that a sandbox can write, and guards what the host's git would run. */
#include <stdlib.h>
#include <time.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/state.h"

enum {
    MAX_MODULE_DEPTH = 32,
};

static void append_settings(struct git *git, git_settings *all, git_settings more)
{
    list_each(setting, more)
        list_add(git->scratch, *all, *setting);
}

static git_settings guard_gitdir(struct git *git, const char *gitdir,
                                 const struct git_repository *repository);

/* A worktree that is not shown looks deleted, and git would prune what it knows of it. An empty
 * file where its .git would be is enough to stop that. */
static void stand_in_for_worktree(struct git *git, const char *gitdir)
{
    const char *dot_git = git_read_pointer(git->scratch, gitdir, "gitdir", "");
    struct resolved file;
    if (dot_git && resolve_existing(git->pool, dot_git, &file) && ends_with(file.path, "/.git") &&
        S_ISREG(file.status.st_mode))
        list_add(git->pool, git->view->generated_files,
                 (struct generated){file.path, "", "another worktree"});
}

/* Linked worktrees and submodules keep their own gitdirs in here. A submodule's name may have
 * slashes in it. */
static void guard_inner_gitdirs(struct git *git, const char *dir, int depth)
{
    SCOPED_DIR listing = depth < MAX_MODULE_DEPTH ? checked_opendir(dir) : NULL;
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        if (entry->d_type != DT_DIR)
            continue;
        const char *path = path_join(git->pool, dir, entry->d_name);
        if (!git_is_gitdir(git->scratch, path)) {
            guard_inner_gitdirs(git, path, depth + 1);
            continue;
        }
        stand_in_for_worktree(git, path);
        git_settings settings = guard_gitdir(git, path, NULL);
        guard_git_programs(git, &settings, NULL);
    }
}

static void guard_if_present(struct git *git, const char *gitdir, const char *name)
{
    const char *path = path_join(git->scratch, gitdir, name);
    struct stat status;
    if (checked_lstat(path, &status) == 0)
        view_add_guard(git->context, path, "ties a worktree to its repository");
}

/* Returns the settings that GITDIR itself holds. */
static git_settings guard_gitdir(struct git *git, const char *gitdir,
                                 const struct git_repository *repository)
{
    static const char *const configs[] = {"config", "config.worktree"};
    struct pool *scratch = git->scratch;
    struct view *view = git->view;
    git_settings settings = {0};
    struct stat status;
    array_each(name, configs) {
        /* One that is made later is judged by what it says, so it is not watched for here. */
        const char *path = path_join(scratch, gitdir, *name);
        if (checked_lstat(path, &status) == 0)
            append_settings(git, &settings, guard_git_config(git, path, repository, NULL));
    }
    if (strings_contain(&view->prerun.gitdirs, gitdir))
        return settings;

    list_add(git->pool, view->prerun.gitdirs, gitdir);
    list_add(git->pool, view->pins, gitdir);
    if (checked_lstat(path_join(scratch, gitdir, "hooks"), &status) == 0)
        guard_git_hooks(git, path_join(scratch, gitdir, "hooks"));
    guard_if_present(git, gitdir, "commondir");
    guard_if_present(git, gitdir, "gitdir");
    guard_inner_gitdirs(git, path_join(scratch, gitdir, "worktrees"), 0);
    guard_inner_gitdirs(git, path_join(scratch, gitdir, "modules"), 0);
    return settings;
}

static git_settings guard_repository(struct git *git, const struct git_repository *repository)
{
    git_settings settings = guard_gitdir(git, repository->common, repository);
    if (!streq(repository->gitdir, repository->common))
        append_settings(git, &settings, guard_gitdir(git, repository->gitdir, repository));
    guard_git_programs(git, &settings,
                       repository->worktree ? repository->worktree : repository->gitdir);
    if (!repository->worktree)
        return settings;

    const char *dot_git = path_join(git->scratch, repository->worktree, ".git");
    struct stat status;
    if (checked_stat(dot_git, &status) == 0 && !S_ISDIR(status.st_mode))
        view_add_guard(git->context, dot_git, "names the repository");
    else if (checked_lstat(dot_git, &status) == 0 && S_ISLNK(status.st_mode))
        view_guard_link(git->context, dot_git, "names the repository");

    const char *format = git_config_get(&settings, "extensions.objectformat");
    size_t hash_size = format && streq(format, "sha256") ? 32 : 20;
    list_add(git->scratch, git->checkouts, (struct checkout){*repository, .hash_size = hash_size});
    list_add(git->pool, git->known,
             (struct known_checkout){repository->worktree, repository->gitdir, hash_size});
    return settings;
}

/* A linked worktree or a submodule commits to a repository outside the workspace. Only the word
 * of that repository counts, since a workload may have written the .git file. */
static void bind_outer_repository(struct git *git, const struct git_repository *repository)
{
    struct view *view = git->view;
    struct resolved common;
    if (view_bind_at(view, repository->common) ||
        path_within_any(repository->common, &view->hidden))
        return;
    if (!git_repository_points_back(git->pool, repository) ||
        !resolve_existing(git->pool, repository->common, &common)) {
        context_warn(git->context,
                     "the workspace names %s as its repository, which does not name it back; if "
                     "that is right, add --write %s",
                     repository->common, repository->common);
        return;
    }
    bool writable = view_is_writable(view, view->workspace);
    view_add_bind(git->context, &common, BIND_GIT, writable);
    if (writable)
        list_add(git->pool, view->prerun.roots, common.path);
}

/* A repository above the workspace is not shown, but it may track files in the workspace, and
 * take its hooks from there. */
static bool find_own_repository(struct git *git, struct git_repository *repository)
{
    const char *dir = git->view->workspace;
    if (git_repository_open(git->pool, dir, repository)) {
        bind_outer_repository(git, repository);
        return true;
    }
    if (git_is_gitdir(git->scratch, dir)) {
        *repository = git_repository_bare(git->pool, dir);
        return true;
    }
    while (!streq(dir, "/")) {
        dir = path_parent(git->pool, dir);
        struct stat status;
        if (git_repository_open(git->pool, dir, repository) &&
            git_is_gitdir(git->scratch, repository->gitdir))
            return checked_stat(repository->gitdir, &status) == 0 &&
                   (status.st_uid == git->host->uid || git->host->is_root);
    }
    return false;
}

/* The search has found and guarded these, and the sweep must check them too. */
static void watch_granted_repositories(struct git *git)
{
    struct view *view = git->view;
    list_each(bind, view->binds) {
        if (bind->role == BIND_GRANT && bind->writable &&
            !path_within(bind->path, view->workspace) &&
            (strings_contain(&secrets_search(git->context)->gitdirs, bind->path) ||
             strings_contain(&secrets_search(git->context)->checkouts, bind->path)))
            list_add(git->pool, view->prerun.roots, bind->path);
    }
}

static git_settings read_user_settings(struct git *git, const struct git_repository *repository,
                                       const git_settings *repository_settings)
{
    const struct host *host = git->host;
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    const char *files[] = {
        "/etc/gitconfig",
        !chosen && host->config_home ? path_join(git->scratch, host->config_home, "git/config")
                                     : NULL,
        !chosen && host->home ? path_join(git->scratch, host->home, ".gitconfig") : NULL,
        chosen && chosen[0] == '/' ? chosen : NULL,
    };
    git_settings settings = {0};
    array_each(file, files)
        append_settings(git, &settings,
                        guard_git_config(git, *file, repository, repository_settings));
    return settings;
}

static void start_watch(struct git *git)
{
    struct view *view = git->view;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that stamps files */
    view->prerun.since = timespec_ns(now);
    view->prerun.until = INT64_MAX;
    /* The rest of the user's life goes on in a home, and a sweep would catch that too. */
    if (path_within(view->home, view->workspace))
        context_warn(git->context,
                     "a workspace this wide is not checked for new git hooks afterwards");
    else if (view_is_writable(view, view->workspace))
        list_add(git->pool, view->prerun.roots, view->workspace);
}

/* The search may ask git about it, unless a workload could have chosen which one it is. */
static void offer_to_search(struct git *git, const struct git_repository *own)
{
    struct view *view = git->view;
    const struct bind *bind = view_bind_at(view, own->common);
    if (!own->worktree ||
        (streq(own->worktree, view->workspace) && !(bind && bind->role == BIND_GIT)))
        return;
    secrets_add_gitdir(git->context, own->gitdir);
    secrets_add_gitdir(git->context, own->common);
}

void find_workspace_repository(struct git *git)
{
    start_watch(git);
    struct git_repository own;
    if (!find_own_repository(git, &own))
        return;
    if (!view_bind_at(git->view, own.gitdir) && own.worktree &&
        !streq(own.worktree, git->view->workspace))
        context_warn(git->context,
                     "the workspace is part of a repository that is not shown; to use git, add "
                     "--workspace %s",
                     own.worktree);
    git->own = own;
    git->own_settings = guard_repository(git, &own);
    offer_to_search(git, &own);
}

void guard_repositories(struct git *git)
{
    list_each(dir, secrets_search(git->context)->checkouts) {
        struct git_repository nested;
        if (!streq(*dir, git->view->workspace) &&
            git_repository_open(git->pool, pool_copy(git->pool, *dir), &nested))
            (void)guard_repository(git, &nested);
    }
    list_each(dir, secrets_search(git->context)->gitdirs) {
        struct git_repository bare = git_repository_bare(git->pool, pool_copy(git->pool, *dir));
        if (!strings_contain(&git->view->prerun.gitdirs, bare.gitdir))
            (void)guard_repository(git, &bare);
    }
    watch_granted_repositories(git);

    git->user_settings =
        read_user_settings(git, git->own.gitdir ? &git->own : NULL, &git->own_settings);
    guard_git_programs(git, &git->user_settings, NULL);
    list_each(checkout, git->checkouts)
        guard_git_programs(git, &git->user_settings, checkout->repository.worktree);
}

static bool is_plainly_untracked(struct checkout *checkout, const char *index, const char *path)
{
    enum {
        MOST_SKIMS = 12 /* after which one reading is cheaper */
    };
    return checkout->index_skims++ < MOST_SKIMS &&
           git_index_rules_out(index, checkout->hash_size,
                               path_beneath(path, checkout->repository.worktree));
}

struct checkout *checkout_holding(struct git *git, const char *path)
{
    struct checkout *innermost = NULL;
    list_each(checkout, git->checkouts) {
        const char *top = checkout->repository.worktree;
        if (path_within(path, top) && !streq(path, top) &&
            (!innermost || strlen(top) > strlen(innermost->repository.worktree)))
            innermost = checkout;
    }
    if (!innermost || innermost->index_is_read)
        return innermost;
    const char *index = path_join(git->scratch, innermost->repository.gitdir, "index");
    if (!is_plainly_untracked(innermost, index, path)) {
        innermost->index = git_index_read(git->scratch, index, innermost->hash_size);
        innermost->index_is_read = true;
    }
    return innermost;
}
