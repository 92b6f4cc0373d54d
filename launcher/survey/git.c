/* Finds the repositories that a sandbox can write, and guards what the host's git would run. */
#include <stdlib.h>
#include <time.h>

#include "common/fd.h"
#include "common/look.h"
#include "common/path.h"
#include "launcher/survey/surveyor.h"

enum {
    MAX_MODULE_DEPTH = 32,
};

static void append_settings(struct surveyor *surveyor, git_settings *all, git_settings more)
{
    list_each(setting, more)
        list_add(surveyor->scratch, *all, *setting);
}

static git_settings guard_gitdir(struct surveyor *surveyor, const char *gitdir,
                                 const struct git_repository *repository);

/* A worktree that is not shown looks deleted, and git would prune what it knows of it. An empty
 * file where its .git would be is enough to stop that. */
static void stand_in_for_worktree(struct surveyor *surveyor, const char *gitdir)
{
    const char *dot_git = git_read_pointer(surveyor->scratch, gitdir, "gitdir", "");
    struct resolved file;
    if (dot_git && resolve_existing(surveyor->pool, dot_git, &file) &&
        ends_with(file.path, "/.git") && S_ISREG(file.status.st_mode))
        list_add(surveyor->pool, surveyor->survey->seeds,
                 (struct seed){file.path, "", "another worktree"});
}

/* Linked worktrees and submodules keep their own gitdirs in here. A submodule's name may have
 * slashes in it. */
static void guard_inner_gitdirs(struct surveyor *surveyor, const char *folder, int depth)
{
    SCOPED_DIR dir = depth < MAX_MODULE_DEPTH ? look_opendir(folder) : NULL;
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (entry->d_type != DT_DIR)
            continue;
        const char *path = path_join(surveyor->pool, folder, entry->d_name);
        if (!git_is_gitdir(surveyor->scratch, path)) {
            guard_inner_gitdirs(surveyor, path, depth + 1);
            continue;
        }
        stand_in_for_worktree(surveyor, path);
        git_settings settings = guard_gitdir(surveyor, path, NULL);
        guard_git_programs(surveyor, &settings, NULL);
    }
}

static void guard_if_present(struct surveyor *surveyor, const char *gitdir, const char *name)
{
    const char *path = path_join(surveyor->scratch, gitdir, name);
    struct stat status;
    if (look_lstat(path, &status) == 0)
        add_guard(surveyor, path, "ties a worktree to its repository");
}

/* Returns the settings that GITDIR itself holds. */
static git_settings guard_gitdir(struct surveyor *surveyor, const char *gitdir,
                                 const struct git_repository *repository)
{
    static const char *const configs[] = {"config", "config.worktree"};
    struct pool *scratch = surveyor->scratch;
    struct survey *survey = surveyor->survey;
    git_settings settings = {0};
    struct stat status;
    array_each(name, configs) {
        /* One that is made later is judged by what it says, so it is not watched for here. */
        const char *path = path_join(scratch, gitdir, *name);
        if (look_lstat(path, &status) == 0)
            append_settings(surveyor, &settings,
                            survey_git_config(surveyor, path, repository, NULL));
    }
    if (strings_contain(&survey->watch.gitdirs, gitdir))
        return settings;

    list_add(surveyor->pool, survey->watch.gitdirs, gitdir);
    list_add(surveyor->pool, survey->pins, gitdir);
    if (look_lstat(path_join(scratch, gitdir, "hooks"), &status) == 0)
        guard_git_hooks(surveyor, path_join(scratch, gitdir, "hooks"));
    guard_if_present(surveyor, gitdir, "commondir");
    guard_if_present(surveyor, gitdir, "gitdir");
    guard_inner_gitdirs(surveyor, path_join(scratch, gitdir, "worktrees"), 0);
    guard_inner_gitdirs(surveyor, path_join(scratch, gitdir, "modules"), 0);
    return settings;
}

static git_settings guard_repository(struct surveyor *surveyor,
                                     const struct git_repository *repository)
{
    git_settings settings = guard_gitdir(surveyor, repository->common, repository);
    if (!streq(repository->gitdir, repository->common))
        append_settings(surveyor, &settings,
                        guard_gitdir(surveyor, repository->gitdir, repository));
    guard_git_programs(surveyor, &settings,
                       repository->worktree ? repository->worktree : repository->gitdir);
    if (!repository->worktree)
        return settings;

    const char *dot_git = path_join(surveyor->scratch, repository->worktree, ".git");
    struct stat status;
    if (look_stat(dot_git, &status) == 0 && !S_ISDIR(status.st_mode))
        add_guard(surveyor, dot_git, "names the repository");
    else if (look_lstat(dot_git, &status) == 0 && S_ISLNK(status.st_mode))
        guard_link(surveyor, dot_git, "names the repository");

    const char *format = git_config_get(&settings, "extensions.objectformat");
    size_t hash_size = format && streq(format, "sha256") ? 32 : 20;
    list_add(surveyor->scratch, surveyor->checkouts,
             (struct checkout){*repository, .hash_size = hash_size});
    list_add(surveyor->pool, surveyor->survey->checkouts,
             (struct survey_checkout){repository->worktree, repository->gitdir, hash_size});
    return settings;
}

/* A linked worktree or a submodule commits to a repository outside the workspace. Only the word
 * of that repository counts, since a workload may have written the .git file. */
static void share_outer_repository(struct surveyor *surveyor,
                                   const struct git_repository *repository)
{
    struct survey *survey = surveyor->survey;
    struct resolved common;
    if (share_holding(survey, repository->common) ||
        path_within_any(repository->common, &surveyor->hidden))
        return;
    if (!git_repository_points_back(surveyor->pool, repository) ||
        !resolve_existing(surveyor->pool, repository->common, &common)) {
        add_warning(surveyor,
                    "the workspace names %s as its repository, which does not name it back; if "
                    "that is right, add --write %s",
                    repository->common, repository->common);
        return;
    }
    bool writable = is_writable_inside(survey, survey->workspace);
    add_share(surveyor, &common, SHARE_GIT, writable);
    if (writable)
        list_add(surveyor->pool, survey->watch.roots, common.path);
}

/* A repository above the workspace is not shown, but it may track files in the workspace, and
 * take its hooks from there. */
static bool find_own_repository(struct surveyor *surveyor, struct git_repository *repository)
{
    const char *folder = surveyor->survey->workspace;
    if (git_repository_open(surveyor->pool, folder, repository)) {
        share_outer_repository(surveyor, repository);
        return true;
    }
    if (git_is_gitdir(surveyor->scratch, folder)) {
        *repository = git_repository_bare(surveyor->pool, folder);
        return true;
    }
    while (!streq(folder, "/")) {
        folder = path_parent(surveyor->pool, folder);
        struct stat status;
        if (git_repository_open(surveyor->pool, folder, repository) &&
            git_is_gitdir(surveyor->scratch, repository->gitdir))
            return look_stat(repository->gitdir, &status) == 0 &&
                   (status.st_uid == surveyor->host->uid || surveyor->host->is_root);
    }
    return false;
}

/* The search has found and guarded these, and the sweep must check them too. */
static void watch_granted_repositories(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    list_each(share, survey->shares) {
        if (share->role == SHARE_GRANT && share->writable &&
            !path_within(share->path, survey->workspace) &&
            (strings_contain(&surveyor->found_gitdirs, share->path) ||
             strings_contain(&surveyor->found_checkouts, share->path)))
            list_add(surveyor->pool, survey->watch.roots, share->path);
    }
}

static git_settings read_user_settings(struct surveyor *surveyor,
                                       const struct git_repository *repository,
                                       const git_settings *repository_settings)
{
    const struct host *host = surveyor->host;
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    const char *files[] = {
        "/etc/gitconfig",
        !chosen && host->config_home ? path_join(surveyor->scratch, host->config_home, "git/config")
                                     : NULL,
        !chosen && host->home ? path_join(surveyor->scratch, host->home, ".gitconfig") : NULL,
        chosen && chosen[0] == '/' ? chosen : NULL,
    };
    git_settings settings = {0};
    array_each(file, files)
        append_settings(surveyor, &settings,
                        survey_git_config(surveyor, *file, repository, repository_settings));
    return settings;
}

static void start_watch(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that stamps files */
    survey->watch.since = git_watch_time(now);
    survey->watch.until = INT64_MAX;
    /* The rest of the user's life goes on in a home, and a sweep would catch that too. */
    if (path_within(survey->home, survey->workspace))
        add_warning(surveyor, "a workspace this wide is not checked for new git hooks afterwards");
    else if (is_writable_inside(survey, survey->workspace))
        list_add(surveyor->pool, survey->watch.roots, survey->workspace);
}

/* The search may ask git about it, unless a workload could have chosen which one it is. */
static void offer_to_search(struct surveyor *surveyor, const struct git_repository *own)
{
    struct survey *survey = surveyor->survey;
    const struct share *share = share_holding(survey, own->common);
    if (!own->worktree ||
        (streq(own->worktree, survey->workspace) && !(share && share->role == SHARE_GIT)))
        return;
    list_add(surveyor->pool, survey->scan.git_outside, own->gitdir);
    list_add(surveyor->pool, survey->scan.git_outside, own->common);
}

void survey_own_repository(struct surveyor *surveyor)
{
    start_watch(surveyor);
    struct git_repository own;
    if (!find_own_repository(surveyor, &own))
        return;
    if (!share_holding(surveyor->survey, own.gitdir) && own.worktree &&
        !streq(own.worktree, surveyor->survey->workspace))
        add_warning(surveyor,
                    "the workspace is part of a repository that is not shown; to use git, add "
                    "--workspace %s",
                    own.worktree);
    surveyor->own = own;
    surveyor->own_settings = guard_repository(surveyor, &own);
    offer_to_search(surveyor, &own);
}

void survey_git(struct surveyor *surveyor)
{
    list_each(folder, surveyor->found_checkouts) {
        struct git_repository nested;
        if (!streq(*folder, surveyor->survey->workspace) &&
            git_repository_open(surveyor->pool, pool_copy(surveyor->pool, *folder), &nested))
            (void)guard_repository(surveyor, &nested);
    }
    list_each(folder, surveyor->found_gitdirs) {
        struct git_repository bare =
            git_repository_bare(surveyor->pool, pool_copy(surveyor->pool, *folder));
        if (!strings_contain(&surveyor->survey->watch.gitdirs, bare.gitdir))
            (void)guard_repository(surveyor, &bare);
    }
    watch_granted_repositories(surveyor);

    surveyor->user_settings = read_user_settings(
        surveyor, surveyor->own.gitdir ? &surveyor->own : NULL, &surveyor->own_settings);
    guard_git_programs(surveyor, &surveyor->user_settings, NULL);
    list_each(checkout, surveyor->checkouts)
        guard_git_programs(surveyor, &surveyor->user_settings, checkout->repository.worktree);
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

struct checkout *checkout_holding(struct surveyor *surveyor, const char *path)
{
    struct checkout *innermost = NULL;
    list_each(checkout, surveyor->checkouts) {
        const char *top = checkout->repository.worktree;
        if (path_within(path, top) && !streq(path, top) &&
            (!innermost || strlen(top) > strlen(innermost->repository.worktree)))
            innermost = checkout;
    }
    if (!innermost || innermost->index_is_read)
        return innermost;
    const char *index = path_join(surveyor->scratch, innermost->repository.gitdir, "index");
    if (!is_plainly_untracked(innermost, index, path)) {
        innermost->index = git_index_read(surveyor->scratch, index, innermost->hash_size);
        innermost->index_is_read = true;
    }
    return innermost;
}
