/* Finds the repositories that a sandbox can write, and guards what the host's git would run. */
#include <search.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "programs/git/prerun.h"
#include "programs/git/rules.h"

enum {
    MAX_MODULE_DEPTH = 32,
};

static void append_settings(struct prerun_scan *scan, git_settings *all, git_settings more)
{
    list_each(setting, more)
        list_add(scan->pool, *all, *setting);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(left, right);
}

static bool was_guarded(const struct prerun_scan *scan, const char *gitdir)
{
    return tfind(gitdir, &scan->gitdirs, compare_paths);
}

static git_settings guard_gitdir(struct prerun_scan *scan, const char *gitdir,
                                 const struct git_repository *repository);

static void report_worktree_file(struct prerun_scan *scan, const char *gitdir)
{
    const char *dot_git = git_read_pointer(scan->pool, &scan->opener, gitdir, "gitdir", "");
    struct resolved file;
    if (dot_git && resolve_existing(scan->pool, dot_git, &file))
        outbox_add(&scan->outbox, (struct git_record){RECORD_WORKTREE_FILE, .path = file.path});
}

/* Linked worktrees and submodules keep their own git directories in DIR. A submodule's name may
 * have slashes in it. */
static void guard_inner_gitdirs(struct prerun_scan *scan, const char *dir, int depth)
{
    SCOPED_DIR listing = depth < MAX_MODULE_DEPTH ? checked_opendir(dir) : NULL;
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        if (entry->d_type != DT_DIR)
            continue;
        const char *path = path_join(scan->pool, dir, entry->d_name);
        if (!git_is_gitdir(scan->pool, path)) {
            guard_inner_gitdirs(scan, path, depth + 1);
            continue;
        }
        report_worktree_file(scan, path);
        git_settings settings = guard_gitdir(scan, path, NULL);
        guard_programs(scan, &settings, NULL);
    }
}

/* Returns the settings that GITDIR itself holds. An entry that is made later is left to the
 * write broker, and so is an unfinished rebase, which the workload must be able to continue. */
static git_settings guard_gitdir(struct prerun_scan *scan, const char *gitdir,
                                 const struct git_repository *repository)
{
    bool is_first_visit = !was_guarded(scan, gitdir);
    git_settings settings = {0};
    git_rules_each(rule)
    {
        const char *path = path_join(scan->pool, gitdir, rule->name);
        struct stat status;
        if (rule->role == ROLE_SEQUENCE || (rule->role != ROLE_CONFIG && !is_first_visit) ||
            checked_lstat(path, &status) < 0)
            continue;
        if (rule->role == ROLE_CONFIG)
            append_settings(scan, &settings, guard_config(scan, path, repository, NULL));
        else if (rule->role == ROLE_HOOKS)
            guard_hooks(scan, path);
        else
            guard_path(scan, path, GUARD_WORKTREE_LINK);
    }
    if (is_first_visit) {
        if (!tsearch(gitdir, &scan->gitdirs, compare_paths))
            out_of_memory();
        outbox_add(&scan->outbox, (struct git_record){RECORD_GITDIR, .path = gitdir});
        guard_inner_gitdirs(scan, path_join(scan->pool, gitdir, "worktrees"), 0);
        guard_inner_gitdirs(scan, path_join(scan->pool, gitdir, "modules"), 0);
    }
    return settings;
}

/* Not for a bare repository, which could have come as ordinary files in somebody's commit. */
static void report_alternates(struct prerun_scan *scan, const char *common)
{
    const char *objects = path_join(scan->pool, common, "objects");
    struct stat status;
    if (checked_lstat(path_join(scan->pool, objects, "info/alternates"), &status) == 0)
        outbox_add(&scan->outbox, (struct git_record){RECORD_ALTERNATES, .path = objects});
}

static git_settings guard_repository(struct prerun_scan *scan,
                                     const struct git_repository *repository)
{
    git_settings settings = guard_gitdir(scan, repository->common, repository);
    if (!streq(repository->gitdir, repository->common))
        append_settings(scan, &settings, guard_gitdir(scan, repository->gitdir, repository));
    guard_programs(scan, &settings, repository);
    if (!repository->worktree)
        return settings;

    const char *dot_git = path_join(scan->pool, repository->worktree, ".git");
    struct stat status;
    if (checked_stat(dot_git, &status) == 0 && !S_ISDIR(status.st_mode))
        guard_path(scan, dot_git, GUARD_DOT_GIT);
    else if (checked_lstat(dot_git, &status) == 0 && S_ISLNK(status.st_mode))
        outbox_add(&scan->outbox, (struct git_record){RECORD_GUARD_LINK, .path = dot_git});

    report_alternates(scan, repository->common);
    const char *format = git_config_get(&settings, "extensions.objectformat");
    uint32_t hash_size = format && streq(format, "sha256") ? 32 : 20;
    list_add(scan->pool, scan->checkouts, (struct checkout){*repository, .hash_size = hash_size});
    outbox_add(&scan->outbox,
               (struct git_record){RECORD_CHECKOUT, hash_size, repository->worktree,
                                   repository->gitdir, .common = repository->common});
    return settings;
}

/* A repository above the workspace may track files in it, and take its hooks from there. */
static bool find_own_repository(struct prerun_scan *scan, struct git_repository *repository)
{
    const char *dir = scan->request.workspace;
    if (git_repository_open(scan->pool, &scan->opener, dir, repository))
        return true;
    if (git_is_gitdir(scan->pool, dir)) {
        *repository = git_repository_bare(scan->pool, &scan->opener, dir);
        return true;
    }
    while (!streq(dir, "/")) {
        dir = path_parent(scan->pool, dir);
        struct stat status;
        if (git_repository_open(scan->pool, &scan->opener, dir, repository) &&
            git_is_gitdir(scan->pool, repository->gitdir))
            return checked_stat(repository->gitdir, &status) == 0 &&
                   (status.st_uid == scan->request.uid || scan->request.is_root);
    }
    return false;
}

static void claim_outer_repository(struct prerun_scan *scan, const struct git_repository *own)
{
    const char *workspace = scan->request.workspace;
    if (!own->worktree || (streq(own->worktree, workspace) && prerun_bind_at(scan, own->common)))
        return;
    struct git_record claim = {RECORD_OUTER_REPOSITORY, 0, own->worktree, own->gitdir,
                               .common = own->common};
    if (outbox_ask(&scan->outbox, scan->pool, claim, NULL).number)
        list_add(scan->pool, scan->request.binds,
                 (struct git_bind){own->common,
                                   streq(own->worktree, workspace) &&
                                       prerun_bind_at(scan, workspace)->is_writable,
                                   true});
}

void guard_own_repository(struct prerun_scan *scan)
{
    struct git_repository own;
    bool has_own = find_own_repository(scan, &own);
    if (has_own) {
        claim_outer_repository(scan, &own);
        scan->own = &own;
        scan->own_settings = guard_repository(scan, &own);
        scan->own = NULL;
    }
    list_each(path, scan->user_configs)
        append_settings(scan, &scan->user_settings,
                        guard_config(scan, *path, has_own ? &own : NULL, &scan->own_settings));
    append_settings(scan, &scan->user_settings, guard_environment(scan, has_own ? &own : NULL));
    prerun_guard_user_lists(scan, NULL);
    guard_programs(scan, &scan->user_settings, NULL);
    if (has_own)
        guard_programs(scan, &scan->user_settings, &own);
    list_each(prefix, scan->prefixes) {
        guard_path(scan, path_join(scan->pool, *prefix, "libexec/git-core"), GUARD_PROGRAM);
        guard_path(scan, path_join(scan->pool, *prefix, "share/git-core"), GUARD_HOOKS);
    }
}

void guard_nested_repositories(struct prerun_scan *scan, const struct git_step *step)
{
    list_each(dir, step->checkouts) {
        struct git_repository nested;
        if (!git_repository_open(scan->pool, &scan->opener, *dir, &nested))
            continue;
        (void)guard_repository(scan, &nested);
        guard_programs(scan, &scan->user_settings, &nested);
    }
    list_each(dir, step->gitdirs) {
        if (was_guarded(scan, *dir))
            continue;
        struct git_repository bare = git_repository_bare(scan->pool, &scan->opener, *dir);
        (void)guard_repository(scan, &bare);
        guard_programs(scan, &scan->user_settings, &bare);
    }
}
