#include "programs/writes/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/path.h"
#include "common/protected.h"

struct subject {
    struct pool *pool;
    const struct policy *policy;
    const struct assumption *assumption;
    const char *path;
    const char *folded;
    const char *tree;
    mode_t type;
};

static const struct ruling free_path = {.protection = PROTECTION_NONE};

static struct ruling held(const char *why, enum check check)
{
    return (struct ruling){PROTECTION_HELD, why, .check = check};
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct path_guard *)left)->path,
                  ((const struct path_guard *)right)->path);
}

static void sort_guards(struct policy *policy)
{
    if (policy->guards.count > 1)
        qsort(policy->guards.items, policy->guards.count, sizeof *policy->guards.items, by_path);
}

void policy_open(struct policy *policy, const struct write_rules *rules, int host)
{
    *policy = (struct policy){.rules = rules, .host = host};
    struct pool *pool = &policy->pool;
    list_each(guard, rules->guards)
        list_add(pool, policy->guards,
                 {path_fold(pool, guard->path), guard->why, guard->is_fixed, guard->path});
    sort_guards(policy);
    list_each(path, rules->checkout_guards) {
        const char *plain = path_fold(pool, path_tidy(pool, *path));
        if (*plain && !strstr(plain, "../"))
            strings_add_once(pool, &policy->checkout_guards, plain);
    }
}

static const char *innermost(const strings *dirs, const char *path)
{
    const char *found = NULL;
    list_each(dir, *dirs) {
        if (path_within(path, *dir) && (!found || strlen(*dir) > strlen(found)))
            found = *dir;
    }
    return found;
}

const char *policy_tree_of(const struct policy *policy, const char *path)
{
    return innermost(&policy->rules->trees, path);
}

const char *policy_project_of(const struct policy *policy, const char *path)
{
    return innermost(&policy->rules->projects, path);
}

/* A name that cannot be looked up is taken to exist. */
static bool has(const struct subject *subject, const char *dir, const char *name)
{
    const struct assumption *assumed = subject->assumption;
    const char *path = path_join(subject->pool, dir, name);
    if (assumed && assumed->added &&
        streq(path_fold(subject->pool, path), path_fold(subject->pool, assumed->added)))
        return true;
    if (assumed && assumed->from && path_within(dir, assumed->to))
        path = path_join(subject->pool, assumed->from, path_beneath(path, assumed->to));
    struct stat status;
    return fstatat(subject->policy->host, path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
}

static bool is_named(const struct subject *subject, const char *path, const char *name)
{
    return streq(path_fold(subject->pool, path_name(path)), name);
}

/* Git takes hooks and configuration only from a directory with objects, refs, and a HEAD of its own
 * or in a worktree. It takes its other files only from that or one with a commondir. So a .git file
 * may point anywhere in the trees. */
static bool is_gitdir(const struct subject *subject, const char *dir)
{
    return is_named(subject, dir, ".git") ||
           (has(subject, dir, "objects") && has(subject, dir, "refs") &&
            (has(subject, dir, "HEAD") || has(subject, dir, "worktrees"))) ||
           (has(subject, dir, "commondir") && has(subject, dir, "HEAD"));
}

static bool is_for_a_worktree(const struct subject *subject, const char *dir)
{
    const char *parent = path_parent(subject->pool, dir);
    return is_named(subject, parent, "worktrees") &&
           is_gitdir(subject, path_parent(subject->pool, parent));
}

/* Whether any directory above the subject is one. */
static bool is_in_gitdir(const struct subject *subject)
{
    for (const char *dir = subject->path; !streq(dir, subject->tree);) {
        dir = path_parent(subject->pool, dir);
        if (is_gitdir(subject, dir))
            return true;
    }
    return false;
}

static struct ruling judge_sequence(const struct subject *subject, const struct git_rule *rule)
{
    array_each(file, rule->files) {
        if (is_named(subject, subject->path, file->name))
            return (struct ruling){PROTECTION_HELD, rule->danger, CHECK_SEQUENCE, .sequence = file};
    }
    return free_path;
}

/* ENTRY has RULE's name, and is the subject or a directory above it. The git directory of a new
 * worktree or submodule gets its files in any order, so its place is enough. */
static struct ruling judge_by_rule(const struct subject *subject, const struct git_rule *rule,
                                   const char *entry)
{
    const char *dir = path_parent(subject->pool, entry);
    if (rule->role == ROLE_HOOKS || rule->role == ROLE_SEQUENCE) {
        if (!is_gitdir(subject, dir))
            return free_path;
        if (rule->role == ROLE_SEQUENCE)
            return judge_sequence(subject, rule);
        return git_may_serve_hook(path_name(subject->path)) ? held(rule->danger, CHECK_NONE)
                                                            : free_path;
    }
    if (entry != subject->path)
        return free_path;
    bool is_worktree = is_for_a_worktree(subject, dir);
    if (!is_worktree && !git_is_inner_gitdir(dir) && !is_gitdir(subject, dir))
        return free_path;
    if (rule->role == ROLE_CONFIG)
        return held("git would take its settings from it", CHECK_CONFIG);
    if (rule->role == ROLE_BACKLINK)
        return held("it names a worktree outside the workspace", CHECK_BACKLINK);
    return is_worktree ? held(rule->danger, CHECK_COMMONDIR)
                       : (struct ruling){PROTECTION_REFUSED, .why = rule->danger};
}

static struct ruling judge_git(const struct subject *subject)
{
    bool is_link = S_ISLNK(subject->type);
    if (ends_with(subject->folded, "/.git"))
        return held(DANGER_DOT_GIT, is_link ? CHECK_NONE : CHECK_DOT_GIT);
    if (is_link && is_in_gitdir(subject))
        return held(DANGER_LINK, CHECK_NONE);
    if (ends_with(subject->folded, "/objects/info/alternates"))
        return held("it has git read another repository", is_link ? CHECK_NONE : CHECK_ALTERNATES);
    for (const char *entry = subject->path; !streq(entry, subject->tree);
         entry = path_parent(subject->pool, entry)) {
        const struct git_rule *rule = git_rule_for(path_fold(subject->pool, path_name(entry)));
        struct ruling ruling = rule ? judge_by_rule(subject, rule, entry) : free_path;
        if (ruling.protection)
            return is_link && ruling.check ? held(DANGER_LINK, CHECK_NONE) : ruling;
    }
    return free_path;
}

/* The first guard whose path is not before the first LENGTH bytes of PATH. */
static const struct path_guard *first_from(const struct policy *policy, const char *path,
                                           size_t length)
{
    size_t low = 0;
    for (size_t high = policy->guards.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strncmp(policy->guards.items[middle].path, path, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return policy->guards.items + low;
}

#define guards_each_from(guard, policy, prefix, length)                          \
    for (const struct path_guard *guard = first_from(policy, prefix, length);    \
         (guard) && (guard) < (policy)->guards.items + (policy)->guards.count && \
         strncmp((guard)->path, prefix, length) == 0;                            \
         (guard)++)

/* One at or above the subject, within its tree; or, for a link, one that it would lead to. */
static const struct path_guard *find_guard(const struct subject *subject, bool is_fixed)
{
    const struct policy *policy = subject->policy;
    const char *path = subject->folded;
    if (policy->guards.count == 0)
        return NULL;
    /* `git init` fills a hooks directory with samples, which git never runs. */
    bool is_sample = !is_fixed && !git_may_serve_hook(path_name(path));
    for (size_t length = strlen(path_fold(subject->pool, subject->tree)); path[length];) {
        length += 1 + strcspn(path + length + 1, "/");
        guards_each_from(guard, policy, path, length)
        {
            if (guard->path[length])
                break;
            if (guard->is_fixed == is_fixed && !(is_sample && path[length]))
                return guard;
        }
    }
    const char *beneath = S_ISLNK(subject->type) ? pool_format(subject->pool, "%s/", path) : NULL;
    if (!beneath)
        return NULL;
    guards_each_from(guard, policy, beneath, strlen(beneath))
    {
        if (guard->is_fixed == is_fixed)
            return guard;
    }
    return NULL;
}

static bool supplies(const struct subject *subject, const char *path, const char *target)
{
    return path_within(path, target) || (S_ISLNK(subject->type) && path_within(target, path));
}

/* A project counts as a checkout before it is one, since the host may run `git init` there. */
static bool serves_a_checkout(const struct subject *subject)
{
    const struct policy *policy = subject->policy;
    for (const char *dir = subject->path; policy->checkout_guards.count > 0 && dir[1];) {
        dir = path_parent(subject->pool, dir);
        const char *relative = path_fold(subject->pool, path_beneath(subject->path, dir));
        list_each(target, policy->checkout_guards) {
            if (supplies(subject, relative, *target) &&
                (strings_contain(&policy->rules->projects, dir) || has(subject, dir, ".git")))
                return true;
        }
        if (streq(dir, subject->tree))
            break;
    }
    return false;
}

/* Git runs a git-NAME on PATH in place of the user's alias, and git-remote-NAME for a URL. */
static bool shadows_a_program(const struct subject *subject)
{
    const char *name = path_name(subject->folded);
    list_each(dir, subject->policy->rules->program_dirs) {
        const char *path = path_fold(subject->pool, dir->path);
        if (S_ISLNK(subject->type) && path_within(path, subject->folded))
            return true;
        if (streq(path_parent(subject->pool, subject->folded), path) &&
            (strings_sorted_contain(&dir->shadowed, name) || starts_with(name, "git-")))
            return true;
    }
    return false;
}

static struct ruling judge_name(const struct subject *subject)
{
    const struct write_rules *rules = subject->policy->rules;
    const char *project = policy_project_of(subject->policy, subject->path);
    if (!project)
        return free_path;
    const char *relative = path_fold(subject->pool, path_beneath(subject->path, project));
    bool is_link = S_ISLNK(subject->type);
    const char *why = protected_host_reason(relative, is_link);
    struct ruling ruling = {PROTECTION_HELD, why, .forbids_removal = rules->is_ruled,
                            .forbids_change = !why};
    if (!why && rules->is_ruled)
        ruling.why = is_link ? protected_link_reason(relative) : protected_reason(relative);
    return ruling.why ? ruling : free_path;
}

static struct ruling judge(const struct subject *subject)
{
    struct ruling ruling = S_ISDIR(subject->type) ? free_path : judge_git(subject);
    if (!ruling.protection)
        ruling = judge_name(subject);
    if (ruling.protection)
        return ruling;
    const struct path_guard *guard = find_guard(subject, false);
    if (guard)
        return held(guard->why, CHECK_NONE);
    if (serves_a_checkout(subject))
        return held("git's configuration would have it run or read", CHECK_NONE);
    if (shadows_a_program(subject))
        return held("it would shadow a program on your PATH", CHECK_NONE);
    return free_path;
}

static struct subject subject_for(struct pool *pool, const struct policy *policy, const char *path,
                                  mode_t type, const struct assumption *assumption)
{
    return (struct subject){
        pool, policy, assumption, path, path_fold(pool, path), policy_tree_of(policy, path), type};
}

static bool is_lifted(const struct subject *subject)
{
    list_each(grant, subject->policy->rules->grants) {
        if (!path_within(subject->path, *grant) || !policy_tree_of(subject->policy, *grant))
            continue;
        if (streq(subject->path, *grant))
            return true;
        struct subject granted = subject_for(subject->pool, subject->policy, *grant, S_IFREG, NULL);
        if (!ends_with(*grant, "/.git") && judge(&granted).protection)
            return true;
    }
    return false;
}

struct ruling policy_judge(const struct policy *policy, const char *path, mode_t type,
                           const struct assumption *assumption)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct subject subject = subject_for(&pool, policy, path, type & S_IFMT, assumption);
    const struct path_guard *fixed = find_guard(&subject, true);
    if (fixed)
        return (struct ruling){PROTECTION_FIXED, .why = fixed->why};
    struct ruling ruling = judge(&subject);
    return ruling.protection && is_lifted(&subject) ? free_path : ruling;
}

/* The guards at or above the subject, by the paths at which the run began with them. */
static strings list_origins(const struct subject *subject)
{
    const char *path = subject->folded;
    strings origins = {0};
    for (size_t length = 0; path[length] && subject->policy->guards.count > 0;) {
        length += 1 + strcspn(path + length + 1, "/");
        guards_each_from(guard, subject->policy, path, length)
        {
            if (guard->path[length])
                break;
            list_add(subject->pool, origins, guard->origin);
        }
    }
    return origins;
}

static bool is_no_new_cause(struct ruling before, struct ruling after)
{
    return !after.protection || (before.protection == after.protection &&
                                 before.check == after.check && streq(before.why, after.why));
}

/* Being guarded before is not enough. A command can write a file while it is free, and a repository
 * whose settings have the next run guard it. */
bool policy_has_no_new_cause(const struct policy *policy, const char *from, const char *to,
                             mode_t type, const struct assumption *assumption)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct subject before = subject_for(&pool, policy, from, type & S_IFMT, NULL);
    struct subject after = subject_for(&pool, policy, to, type & S_IFMT, assumption);
    if (!is_no_new_cause(judge_git(&before), judge_git(&after)) ||
        !is_no_new_cause(judge_name(&before), judge_name(&after)) ||
        (serves_a_checkout(&after) && !serves_a_checkout(&before)))
        return false;
    if (streq(from, to))
        return true;
    strings known = list_origins(&before);
    strings origins = list_origins(&after);
    bool is_gits = judge_git(&after).protection; /* which is all that its guard says */
    list_each(origin, origins) {
        if (!is_gits && !strings_contain(&known, *origin))
            return false;
    }
    /* A link could be on the way to a guard. */
    if (S_ISLNK(type) && origins.count == 0 && find_guard(&after, false) &&
        !find_guard(&before, false))
        return false;
    return !shadows_a_program(&after) && !find_guard(&after, true);
}

bool policy_is_changed_by(const struct policy *policy, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *name = path_fold(&pool, path_name(path));
    if (streq(name, ".git"))
        return policy->checkout_guards.count > 0;
    if (!streq(name, "objects") && !streq(name, "refs") && !streq(name, "head") &&
        !streq(name, "commondir") && !streq(name, "worktrees"))
        return false;
    const char *dir = path_parent(&pool, path);
    struct subject now = subject_for(&pool, policy, path, S_IFREG, NULL);
    struct subject then = now;
    then.assumption = &(struct assumption){.added = path};
    return !is_gitdir(&now, dir) && is_gitdir(&then, dir);
}

bool policy_is_in_gitdir(const struct policy *policy, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct subject subject = subject_for(&pool, policy, path, S_IFREG, NULL);
    return subject.tree && is_in_gitdir(&subject);
}

/* A mask that the command has deleted pins nothing. */
bool policy_is_pinned(const struct policy *policy, const char *path)
{
    struct stat status;
    list_each(pin, policy->rules->pins) {
        if (path_within(*pin, path) &&
            (fstatat(policy->host, *pin + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT))
            return true;
    }
    return false;
}

void policy_follow_move(struct policy *policy, const char *from, const char *to)
{
    SCOPED(pool_free) struct pool scratch = {0};
    const char *prefix = pool_format(&scratch, "%s/", path_fold(&scratch, from));
    LIST(struct path_guard) moved = {0};
    if (policy->guards.count == 0)
        return;
    guards_each_from(guard, policy, prefix, strlen(prefix))
    {
        const char *path =
            path_join(&scratch, path_fold(&scratch, to), guard->path + strlen(prefix));
        if (!guard->is_fixed && !bsearch(&(struct path_guard){.path = path}, policy->guards.items,
                                         policy->guards.count, sizeof *guard, by_path))
            list_add(&scratch, moved,
                     {pool_copy(&policy->pool, path), guard->why, false, guard->origin});
    }
    list_each(guard, moved)
        list_add(&policy->pool, policy->guards, *guard);
    if (moved.count > 0)
        sort_guards(policy);
}
