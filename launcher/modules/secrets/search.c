/* Chooses what to search, runs the scanner, and takes those of its findings that are no secrets. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/secrets/state.h"

enum {
    ENTRIES_OF_A_LARGE_WORKSPACE = 1000,
    DEPTH_IN_A_HOME = 3,
};

static void add_root(struct context *context, struct scan_request *request, const char *path,
                     const struct bind *bind)
{
    list_each(root, request->roots) {
        if (streq(root->path, path))
            return;
    }
    if (path_within(path, "/sys") || path_within_any(path, &context->view.hidden))
        return;
    /* A sandbox that sees a whole home is at L5:1, whatever else is found. */
    bool holds_home =
        bind_is_asked_for(bind) && context->host->home && path_within(context->view.home, path);
    list_add(context->pool, request->roots,
             (struct scan_root){
                 .path = path,
                 .is_writable = bind->writable,
                 .is_public = bind->role == BIND_SYSTEM && context->host->is_root &&
                              spec_can_mount(&context->spec),
                 .is_requested = bind_is_asked_for(bind) && bind->role != BIND_GIT,
                 .max_depth = holds_home ? DEPTH_IN_A_HOME : 0,
             });
}

/* The workspace is the first bind mount, and so the first root. */
static void choose_roots(struct context *context, struct scan_request *request)
{
    list_each(bind, context->view.binds) {
        if (bind->role != BIND_SYSTEM && bind->role != BIND_CACHE &&
            (bind->role != BIND_GIT || ends_with(bind->path, "/.git")))
            add_root(context, request, bind->path, bind);
    }
    policy_each(path, policy_searched_system_paths) {
        struct resolved place;
        const struct bind *bind = resolve_existing(context->pool, *path, &place)
                                      ? view_bind_at(&context->view, place.path)
                                      : NULL;
        if (bind && bind->role == BIND_SYSTEM)
            add_root(context, request, place.path, bind);
    }
}

static void choose_skipped(struct context *context, strings *skipped)
{
    static const char *const private[] = {"/dev", "/proc", "/sys"};
    const struct view *view = &context->view;
    list_each(path, view->hidden) {
        if (!strings_contain(&view->searched_hidden, *path))
            list_add(context->pool, *skipped, *path);
    }
    list_each(bind, view->binds) {
        if (bind->role == BIND_CACHE)
            list_add(context->pool, *skipped, bind->path);
    }
    array_each(path, private)
        list_add(context->pool, *skipped, *path);
    struct resolved state;
    if (resolve_path(context->pool, context->host->state, &state) == 0)
        list_add(context->pool, *skipped, state.path);
    const struct bind *holder = view_bind_at(view, view->home);
    if (holder && holder->role == BIND_SYSTEM && spec_can_mount(&context->spec))
        list_add(context->pool, *skipped, view->home); /* a private one is mounted over it */
    strings_sort(skipped);
}

/* The system's comes first, and one that a sandbox could have put on PATH is never used. */
static const char *find_git(struct context *context)
{
    const struct view *view = &context->view;
    struct pool *scratch = &context->scratch;
    const char *search_path = getenv("PATH");
    strings dirs = text_split(
        scratch, pool_format(scratch, "/usr/bin:%s", search_path ? search_path : ""), ":");
    list_each(dir, dirs) {
        struct resolved program;
        if (**dir == '/' &&
            resolve_existing(context->pool, path_join(scratch, *dir, "git"), &program) &&
            S_ISREG(program.status.st_mode) && !view_untrusted_link(view, &program) &&
            !path_within(program.path, view->workspace) && !view_is_writable(view, program.path))
            return program.path;
    }
    return NULL;
}

static void prepare_request(struct secrets *secrets)
{
    struct context *context = secrets->context;
    struct scan_request *request = &secrets->request;
    const char *state = context->host->state;
    const char *workspace = context->view.workspace;
    choose_roots(context, request);
    choose_skipped(context, &request->skipped);
    request->fixed_variables = context->view.set_variables;
    request->hidden_patterns = context->view.hidden_patterns;
    request->named = masks_recall(context->pool, state, workspace, MASKS_BY_NAME);
    request->remembered = masks_recall(context->pool, state, workspace, MASKS_BY_CONTENT);
    request->git = secrets->search.git = find_git(context);
    request->has_landlock = context->host->landlock_abi > 0;
    request->started_ns = clock_ns(CLOCK_REALTIME_COARSE);
    request->is_monitored = secrets->search.is_monitored;
    if (request->is_monitored) /* if this fails, the monitor walks the roots from time to time */
        request->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

void search_note_unfinished(struct secrets *secrets, const char *bound, const char *problem)
{
    if (secrets->problem)
        return;
    secrets->bound = bound;
    secrets->problem = problem;
    context_warn(secrets->context, "the search for secrets could not finish: %s", problem);
}

static void note_unread(struct secrets *secrets, const struct finding *finding)
{
    search_note_unfinished(
        secrets, "error",
        pool_format(secrets->context->pool, "%s: %s", strerror(finding->code), finding->path));
}

/* What cannot be searched is masked, unless something that must be shown lies beneath it. */
static void mask_unsearched(struct secrets *secrets, const struct finding *finding)
{
    struct context *context = secrets->context;
    const struct view *view = &context->view;
    struct resolved place = {.path = pool_copy(context->pool, finding->path)};
    bool is_needed =
        path_within(view->start_dir, place.path) || path_within(view->home, place.path);
    list_each(bind, view->binds)
        is_needed |= path_within(bind->path, place.path) && bind->role != BIND_SYSTEM;
    SCOPED_FD fd = is_needed ? -1 : fd_open_beneath(AT_FDCWD, place.path, O_PATH);
    if (fd < 0 || fstat(fd, &place.status) < 0) {
        note_unread(secrets, finding);
        return;
    }
    (void)view_add_mask(context, &place, MASK_HIDDEN, "");
    if (scan_root_of(&secrets->request, place.path)->is_requested)
        context_warn(context, "%s cannot be searched, so it is masked; %s", place.path,
                     finding->kind == FINDING_TOO_DEEP ? "its path is too long"
                     : S_ISDIR(place.status.st_mode)   ? "'chmod u+rx' it"
                                                       : "'chmod u+r' it");
}

/* The scanner follows no link, so a path that has one is forged, or has changed since. */
static void add_repository(struct pool *pool, strings *list, const char *path)
{
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (fd >= 0 || errno != ELOOP)
        list_add(pool, *list, pool_copy(pool, path));
}

static void take_finding(struct secrets *secrets, const struct finding *finding)
{
    struct context *context = secrets->context;
    switch (finding->kind) {
    case FINDING_SECRET:
    case FINDING_FIFO:
    case FINDING_SOCKET:
    case FINDING_HOME:
    case FINDING_TRACKED:
        return; /* for masks_plan */
    case FINDING_COMMITTED:
        if (path_within(finding->path, context->view.workspace))
            context_warn(context,
                         "%s looks secret, but git tracks it as it is, so it is not masked",
                         finding->path);
        return;
    case FINDING_LINKED:
        strings_add_once(context->pool, &secrets->remembered[MASKS_BY_NAME],
                         pool_copy(context->pool, finding->path));
        return;
    case FINDING_CHECKOUT:
        add_repository(context->pool, &secrets->search.checkouts, finding->path);
        return;
    case FINDING_GITDIR:
        add_repository(context->pool, &secrets->search.gitdirs, finding->path);
        return;
    case FINDING_PROTECTED:
        list_add(context->pool, secrets->search.protected_paths,
                 pool_copy(context->pool, finding->path));
        return;
    case FINDING_CLOSED:
    case FINDING_TOO_DEEP:
        mask_unsearched(secrets, finding);
        return;
    default:
        note_unread(secrets, finding);
    }
}

int search_run(struct secrets *secrets, struct error *err)
{
    prepare_request(secrets);
    if (scan_run(secrets->context, &secrets->request, &secrets->result, err) < 0)
        return -1;
    const struct scan_summary *summary = &secrets->result.summary;
    secrets->is_large =
        summary->entries >= ENTRIES_OF_A_LARGE_WORKSPACE || summary->skipped_dependencies;
    if (summary->hit_max_depth)
        search_note_unfinished(secrets, "depth", "a home is searched only near its top");
    list_each(finding, secrets->result.findings)
        take_finding(secrets, finding);
    return 0;
}
