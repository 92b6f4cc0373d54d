/* Finds a workspace's project, and decides what of its profile a run gets. */
#include "launcher/cli/project.h"

#include "common/checked.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/report/print.h"

enum {
    MAX_HIDDEN_PATHS = 4096
};

static bool exists_in(struct pool *pool, const char *dir, const char *name, struct stat *status)
{
    return checked_lstat(path_join(pool, dir, name), status) == 0;
}

/* No project reaches up to the home, or to a directory that is shared as /tmp is. */
static bool can_hold_project(const struct invocation *invocation, const char *dir)
{
    const char *home = invocation->host.home;
    struct resolved place;
    struct stat status;
    return !(home && resolve_existing(invocation->pool, home, &place) &&
             path_within(place.path, dir)) &&
           checked_stat(dir, &status) == 0 && !(status.st_mode & S_ISVTX);
}

static const struct trust *trust_for(const trust_list *all, const char *dir)
{
    list_each(trust, *all) {
        if (streq(trust->checkout.dir, dir))
            return trust;
    }
    return NULL;
}

/* The nearest directory, from START up, that holds NAME or is among the TRUSTED; or NULL. */
static const char *find_above(const struct invocation *invocation, const char *start,
                              const char *name, const trust_list *trusted)
{
    struct pool *pool = invocation->pool;
    for (const char *dir = start; !streq(dir, "/"); dir = path_parent(pool, dir)) {
        struct stat status;
        if (trust_for(trusted, dir))
            return dir;
        /* A workload can make a directory look shared, so that does not end the search. */
        if (exists_in(pool, dir, name, &status) &&
            (dir == start || can_hold_project(invocation, dir)))
            return dir;
    }
    return NULL;
}

/* Where to look for a project above the one in DIR, or NULL. */
static const char *next_above(const struct invocation *invocation, const char *dir,
                              const trust_list *trusted)
{
    do {
        dir = path_parent(invocation->pool, dir);
    } while (!streq(dir, "/") && !trust_for(trusted, dir) && !can_hold_project(invocation, dir));
    return streq(dir, "/") ? NULL : dir;
}

static void set_dir(const struct invocation *invocation, struct project *project, const char *dir)
{
    const char *top = find_above(invocation, dir, ".git", &(trust_list){0});
    project->checkout = (struct checkout){dir, top ? top : dir, NULL};
    project->profile =
        path_beneath(path_join(invocation->pool, dir, PROJECT_PROFILE), project->checkout.top);
}

int project_find_repository(struct invocation *invocation, struct project *project)
{
    struct checkout *checkout = &project->checkout;
    struct stat status;
    if (checkout->repository || !exists_in(invocation->pool, checkout->top, ".git", &status))
        return 0;
    if (S_ISDIR(status.st_mode))
        checkout->repository = path_join(invocation->pool, checkout->top, ".git");
    if (!S_ISREG(status.st_mode))
        return 0;
    strings found = {0};
    const struct project_job job = {invocation, checkout, .readable = "/",
                                    .run = project_read_repository};
    if (project_ask(&job, &found) < 0)
        return -1;
    if (found.count == 0 || !path_is_plain(found.items[0]))
        return 0;
    project->gitdir = found.items[0];
    checkout->repository =
        path_parent(invocation->pool, path_parent(invocation->pool, project->gitdir));
    return 0;
}

static bool share_repository(const struct checkout *one, const struct checkout *other)
{
    return one->repository && other->repository && streq(one->repository, other->repository);
}

bool project_has(const struct project *project, const struct trust *trust)
{
    return streq(trust->checkout.dir, project->checkout.dir) ||
           (share_repository(&trust->checkout, &project->checkout) &&
            streq(trust->names.items[0], project->profile));
}

/* Makes TRUST the project's if it has none yet, or if the files beneath TOP match it. */
static void compare(struct pool *pool, struct project *project, const struct trust *trust,
                    const char *top)
{
    const char *changed = trusted_first_change(trust, top);
    if (changed && project->trust)
        return;
    project->trust = trust;
    project->changed = changed ? path_join(pool, top, changed) : NULL;
}

static int find_trust(struct invocation *invocation, struct project *project)
{
    const struct trust *own = trust_for(&project->all, project->checkout.dir);
    if (own)
        compare(invocation->pool, project, own, own->checkout.top);
    if (own && !project->changed) {
        project->checkout = own->checkout;
        return 0;
    }
    if (project_find_repository(invocation, project) < 0)
        return -1;
    list_each(trust, project->all) {
        if (trust != own && project_has(project, trust))
            compare(invocation->pool, project, trust, project->checkout.top);
    }
    return 0;
}

/* A linked worktree lacks a profile that was never committed, or that is newer than its branch. It
 * then gets the one that is trusted in the main checkout. */
static int borrow_from_main(struct invocation *invocation, struct project *project)
{
    struct pool *pool = invocation->pool;
    struct project here = *project;
    set_dir(invocation, &here, project->start);
    const char *top = here.checkout.top;
    if (project->checkout.dir && path_within(project->checkout.dir, top))
        return 0;
    if (project_find_repository(invocation, &here) < 0)
        return -1;
    list_each(trust, project->all) {
        const struct checkout *main = &trust->checkout;
        const char *dir = path_parent(pool, path_join(pool, top, trust->names.items[0]));
        if (!share_repository(main, &here.checkout) || !path_within(project->start, dir) ||
            !streq(path_parent(pool, main->repository), main->top))
            continue;
        project->checkout = (struct checkout){dir, top, main->repository};
        project->gitdir = here.gitdir;
        project->profile = trust->names.items[0];
        project->trust = NULL; /* they are sorted, so a later one is nearer */
        compare(pool, project, trust, main->top);
    }
    return 0;
}

int project_find(struct invocation *invocation, const char *dir, struct project *project)
{
    const struct host *host = &invocation->host;
    struct resolved start = {.path = host->current_dir};
    struct error ignored; /* a workspace that cannot be reached is refused later */
    *project = (struct project){0};
    if (dir && (host_expand(invocation->pool, host, host->current_dir, dir, &dir, &ignored) < 0 ||
                resolve_path(invocation->pool, dir, &start) < 0))
        return 0;
    project->start = start.path;
    if (!start.path)
        return 0;
    if (trusted_list(invocation->pool, host->state, &project->all, &invocation->error) < 0)
        return -1;
    const char *nearest = find_above(invocation, start.path, PROJECT_PROFILE, &project->all);
    if (nearest)
        set_dir(invocation, project, nearest);
    if (project->all.count > 0 &&
        (borrow_from_main(invocation, project) < 0 ||
         (nearest && !project->trust && find_trust(invocation, project) < 0)))
        return -1;
    return checked_result(&invocation->error);
}

/* A secret is not copied, so a relative `file:` must go on naming the one in DIR. */
static void anchor_secret(struct pool *pool, const struct host *host, const char *dir,
                          struct node *from)
{
    static const char prefix[] = "file:";
    struct node *file = (struct node *)node_find(from, "file");
    if (file && file->kind == NODE_TEXT && file->text[0])
        file->text = host_profile_path(pool, host, dir, file->text);
    if (from && from->kind == NODE_TEXT && starts_with(from->text, prefix))
        from->text = pool_format(pool, "%s%s", prefix,
                                 host_profile_path(pool, host, dir, from->text + strlen(prefix)));
}

int project_add_copy(struct library *library, const struct trust *trust,
                     const struct checkout *checkout, struct error *err)
{
    struct pool *pool = library->pool;
    library->project_copy = trust->copy;
    if (library_add(library, path_join(pool, trust->copy, trust->names.items[0]), err) < 0)
        return -1;
    list_each(entry, library->others) {
        const char *dir = path_parent(pool, path_join(pool, checkout->top, entry->source.name));
        node_list routes = node_items(node_find(&entry->document, "credentials"));
        for (size_t i = 0; entry->is_project && i < routes.count; i++)
            anchor_secret(pool, library->host, dir,
                          (struct node *)node_find(&routes.items[i], "from"));
    }
    return 0;
}

/* The command that reviews the project in DIR, from where the user stands. */
static const char *trust_command(const struct invocation *invocation, const char *dir,
                                 const char *option)
{
    SCOPED(buf_free) struct buf text = {0};
    buf_format(&text, "astbox trust%s", option);
    if (!invocation->host.current_dir || !streq(invocation->host.current_dir, dir)) {
        buf_add_char(&text, ' ');
        text_quote(&text, dir);
    }
    return pool_copy(invocation->pool, buf_text(&text));
}

static int fail_changed(struct invocation *invocation, const struct project *project)
{
    struct pool *pool = invocation->pool;
    const struct checkout *checkout = path_within(project->changed, project->checkout.top)
                                          ? &project->checkout
                                          : &project->trust->checkout;
    struct stat status;
    if (exists_in(pool, checkout->dir, PROJECT_PROFILE, &status))
        error_set(&invocation->error, ERROR_FAILED, 0,
                  "%s is not as it was when you trusted the project; review it with '%s'",
                  project->changed, trust_command(invocation, checkout->dir, ""));
    else
        error_set(&invocation->error, ERROR_FAILED, 0,
                  "%s/" PROJECT_PROFILE " was trusted, and is gone; put it back, or forget it with "
                  "'%s'",
                  checkout->dir, trust_command(invocation, checkout->dir, " --withdraw"));
    return fail_advise(&invocation->error, "to run without it, use --no-project");
}

static int find_hidden(struct invocation *invocation, const struct project *project,
                       strings *hidden)
{
    const struct checkout *checkout = &project->checkout;
    const struct project_job job = {invocation, checkout, project->profile,
                                    .readable = checkout->top, .run = project_list_hidden};
    strings paths = {0};
    if (project_ask(&job, &paths) < 0)
        return -1;
    if (paths.count > MAX_HIDDEN_PATHS)
        return fail(&invocation->error, "it hides more than %d paths", MAX_HIDDEN_PATHS);
    list_each(path, paths) {
        if (path_is_plain(*path) && path_within(*path, checkout->top))
            strings_add_once(invocation->pool, hidden, *path);
    }
    return 0;
}

/* Hiding grants nothing, and may be all that keeps a secret from the run. */
static int add_untrusted(struct invocation *invocation, const struct project *project,
                         struct profile *profile)
{
    struct untrusted_project untrusted = {
        .file = path_join(invocation->pool, project->checkout.dir, PROJECT_PROFILE),
        .command = trust_command(invocation, project->checkout.dir, ""),
    };
    if (find_hidden(invocation, project, &untrusted.hidden) < 0) {
        error_prepend(&invocation->error, "%s", untrusted.file);
        return fail_advise(&invocation->error, "to run without it, use --no-project");
    }
    list_add(invocation->pool, profile->untrusted, untrusted);
    return 0;
}

/* A file that the user names is read as any other profile is. */
static bool is_named(const struct invocation *invocation, const struct project *project)
{
    struct pool *pool = invocation->pool;
    const struct host *host = &invocation->host;
    struct resolved own;
    if (!resolve_existing(pool, path_join(pool, project->checkout.dir, PROJECT_PROFILE), &own))
        return false;
    list_each(given, invocation->options[OPTION_PROFILE]) {
        struct resolved place;
        if (host->current_dir && library_is_file(given->value) &&
            resolve_existing(pool, host_profile_path(pool, host, host->current_dir, given->value),
                             &place) &&
            streq(place.path, own.path))
            return true;
    }
    return false;
}

static void note_trusted(const struct invocation *invocation, const struct project *project,
                         struct profile *profile)
{
    struct pool *pool = invocation->pool;
    const struct checkout *checkout = &project->checkout;
    profile->project = checkout->dir;
    profile->project_top = checkout->top;
    if (checkout->repository && streq(path_name(checkout->repository), ".git")) {
        const char *main = path_parent(pool, checkout->repository);
        if (path_within(checkout->top, main) && can_hold_project(invocation, main))
            profile->project_top = main;
    }
    /* Without these, the next run would not know that the worktree has a trusted profile. */
    if (project->gitdir) {
        list_add(pool, profile->worktree_ties, path_join(pool, checkout->top, ".git"));
        list_add(pool, profile->worktree_ties, path_join(pool, project->gitdir, "gitdir"));
    }
}

int project_add(struct invocation *invocation, struct library *library, struct profile *profile)
{
    struct project project;
    if (option_given(invocation, OPTION_NO_PROJECT))
        return 0;
    if (project_find(invocation, option_setting(invocation, "--workspace"), &project) < 0)
        return -1;
    const char *workspace = project.start;
    /* One that is not trusted must not take the place of one above it. */
    while (project.checkout.dir && !project.trust && !is_named(invocation, &project)) {
        const char *above = next_above(invocation, project.checkout.dir, &project.all);
        if (add_untrusted(invocation, &project, profile) < 0)
            return -1;
        if (!above)
            return 0;
        if (project_find(invocation, above, &project) < 0)
            return -1;
    }
    if (!project.trust || is_named(invocation, &project))
        return 0;
    if (project.changed)
        return fail_changed(invocation, &project);
    note_trusted(invocation, &project, profile);
    if (!streq(project.checkout.dir, workspace))
        library->project_dir = project.checkout.dir;
    return project_add_copy(library, project.trust, &project.checkout, &invocation->error);
}
