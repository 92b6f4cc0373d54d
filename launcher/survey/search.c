/* Has all that the sandbox is shown searched for secrets, repositories, sockets and FIFOs. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/look.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/store/masks.h"
#include "launcher/survey/surveyor.h"

enum {
    ENTRIES_OF_A_LARGE_WORKSPACE = 1000,
    DEPTH_IN_A_HOME = 3,
};

static void add_root(struct surveyor *surveyor, const char *path, const struct share *share)
{
    struct survey *survey = surveyor->survey;
    list_each(root, survey->scan.roots) {
        if (streq(root->path, path))
            return;
    }
    if (path_within(path, "/sys") || path_within_any(path, &surveyor->hidden))
        return;
    list_add(surveyor->pool, survey->scan.roots,
             (struct scan_root){
                 .path = path,
                 .is_writable = share->writable,
                 .is_public = share->role == SHARE_SYSTEM && surveyor->host->is_root &&
                              surveyor->scope.mounts,
                 .is_requested = share_is_asked_for(share) && share->role != SHARE_GIT,
                 /* A sandbox that sees a whole home is at L5:1, whatever else is found. */
                 .max_depth = share_is_asked_for(share) && surveyor->host->home &&
                                      path_within(survey->home, path)
                                  ? DEPTH_IN_A_HOME
                                  : 0,
             });
}

/* The workspace is the first share, and so the first root. */
static void choose_roots(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    list_each(share, survey->shares) {
        if (share->role != SHARE_SYSTEM &&
            (share->role != SHARE_GIT || ends_with(share->path, "/.git")))
            add_root(surveyor, share->path, share);
    }
    policy_each(path, policy_searched_system_paths) {
        struct resolved place;
        const struct share *share = resolve_existing(surveyor->pool, *path, &place)
                                        ? share_holding(survey, place.path)
                                        : NULL;
        if (share && share->role == SHARE_SYSTEM)
            add_root(surveyor, place.path, share);
    }
}

static void choose_skipped(struct surveyor *surveyor)
{
    static const char *const private[] = {"/dev", "/proc", "/sys"};
    struct survey *survey = surveyor->survey;
    strings *skipped = &survey->scan.skipped;
    list_each(path, surveyor->hidden)
        list_add(surveyor->pool, *skipped, *path);
    array_each(path, private)
        list_add(surveyor->pool, *skipped, *path);
    struct resolved state;
    if (resolve_path(surveyor->pool, surveyor->host->state, &state) == 0)
        list_add(surveyor->pool, *skipped, state.path);
    const struct share *holder = share_holding(survey, survey->home);
    if (holder && holder->role == SHARE_SYSTEM && surveyor->scope.mounts)
        list_add(surveyor->pool, *skipped, survey->home); /* a private one is mounted over it */
    strings_sort(skipped);
}

/* The system's comes first, and one that a sandbox could have put on PATH is never used. */
static const char *find_git(struct surveyor *surveyor)
{
    const char *search_path = getenv("PATH");
    strings directories = text_split(
        surveyor->scratch,
        pool_format(surveyor->scratch, "/usr/bin:%s", search_path ? search_path : ""), ":");
    list_each(directory, directories) {
        struct resolved program;
        if (**directory == '/' &&
            resolve_existing(surveyor->pool, path_join(surveyor->scratch, *directory, "git"),
                             &program) &&
            S_ISREG(program.status.st_mode) && !untrusted_link(surveyor->survey, &program) &&
            !path_within(program.path, surveyor->survey->workspace) &&
            !is_writable_inside(surveyor->survey, program.path))
            return program.path;
    }
    return NULL;
}

static void prepare_request(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    struct scan_request *request = &survey->scan;
    const char *state = surveyor->host->state;
    choose_roots(surveyor);
    choose_skipped(surveyor);
    request->named = masks_recall(surveyor->pool, state, survey->workspace, MASKS_BY_NAME);
    request->remembered = masks_recall(surveyor->pool, state, survey->workspace, MASKS_BY_CONTENT);
    request->git = find_git(surveyor);
    request->cache = path_join(surveyor->pool, state, "scans");
    request->landlock_abi = surveyor->host->landlock_abi;
    request->started_ns = clock_ns(CLOCK_REALTIME_COARSE);
    request->is_monitored = surveyor->scope.monitor;
    if (request->is_monitored) /* if this fails, the monitor walks the roots from time to time */
        request->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

void note_unfinished_search(struct surveyor *surveyor, const char *bound, const char *problem)
{
    struct search_summary *summary = &surveyor->survey->search;
    if (summary->problem)
        return;
    summary->bound = bound;
    summary->problem = problem;
    add_warning(surveyor, "the search for secrets could not finish: %s", problem);
}

/* What cannot be searched is not shown, unless something that must be shown lies beneath it. */
static void cover_unsearched(struct surveyor *surveyor, const struct finding *finding)
{
    struct survey *survey = surveyor->survey;
    struct resolved place = {.path = pool_copy(surveyor->pool, finding->path)};
    bool is_needed = path_within(survey->start_folder, place.path);
    list_each(share, survey->shares)
        is_needed |= path_within(share->path, place.path) && share->role != SHARE_SYSTEM;
    if (is_needed || path_within(survey->home, place.path) ||
        look_lstat(place.path, &place.status) < 0) {
        note_unfinished_search(
            surveyor, "error",
            pool_format(surveyor->pool, "%s: %s", strerror(finding->code), place.path));
        return;
    }
    add_cover(surveyor, &place, COVER_HIDDEN, "");
    if (scan_root_of(&survey->scan, place.path)->is_requested)
        add_warning(surveyor, "%s cannot be searched, so it is masked; %s", place.path,
                    finding->kind == FINDING_TOO_DEEP ? "its path is too long"
                    : S_ISDIR(place.status.st_mode)   ? "'chmod u+rx' it"
                                                      : "'chmod u+r' it");
}

static void take_finding(struct surveyor *surveyor, const struct finding *finding)
{
    struct pool *scratch = surveyor->scratch;
    switch (finding->kind) {
    case FINDING_SECRET:
    case FINDING_FIFO:
        list_add(scratch, surveyor->found_secrets, *finding);
        return;
    case FINDING_COMMITTED:
        if (path_within(finding->path, surveyor->survey->workspace))
            add_warning(surveyor,
                        "%s looks secret, but git tracks it as it is, so it is not masked",
                        finding->path);
        return;
    case FINDING_LINKED:
        strings_add_once(surveyor->pool, &surveyor->survey->remembered[MASKS_BY_NAME],
                         pool_copy(surveyor->pool, finding->path));
        return;
    case FINDING_SOCKET:
        list_add(scratch, surveyor->found_sockets, finding->path);
        return;
    case FINDING_CHECKOUT:
        list_add(scratch, surveyor->found_checkouts, finding->path);
        return;
    case FINDING_GITDIR:
        list_add(scratch, surveyor->found_gitdirs, finding->path);
        return;
    case FINDING_HOME:
        strings_add_once(scratch, &surveyor->found_homes, finding->path);
        return;
    case FINDING_CLOSED:
    case FINDING_TOO_DEEP:
        cover_unsearched(surveyor, finding);
        return;
    default:
        note_unfinished_search(
            surveyor, "error",
            pool_format(surveyor->pool, "%s: %s", strerror(finding->code), finding->path));
    }
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *first = left;
    const struct finding *second = right;
    int by_path = strcmp(first->path, second->path);
    return by_path ? by_path : (second->data != NULL) - (first->data != NULL);
}

int survey_search(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    struct scan_result result;
    prepare_request(surveyor);
    int scanned = scan_run(surveyor->scratch, &survey->scan, &result, surveyor->err);
    survey->journal = result.journal;
    if (scanned < 0)
        return -1;
    survey->search = (struct search_summary){
        .entries = result.summary.entries,
        .depth = result.summary.depth,
        .is_large = result.summary.entries >= ENTRIES_OF_A_LARGE_WORKSPACE ||
                    result.summary.skipped_dependencies,
    };
    if (result.summary.hit_max_depth)
        note_unfinished_search(surveyor, "depth", "a home is searched only near its top");
    /* The scanner's threads report in no set order. */
    if (result.findings.count > 0)
        qsort(result.findings.items, result.findings.count, sizeof(struct finding),
              compare_findings);
    list_each(finding, result.findings) {
        if (scan_root_of(&survey->scan, finding->path))
            take_finding(surveyor, finding);
    }
    return 0;
}
