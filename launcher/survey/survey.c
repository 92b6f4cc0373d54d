#include <malloc.h>
#include <stdarg.h>

#include "common/look.h"
#include "common/path.h"
#include "launcher/layers/actions/planted.h"
#include "launcher/profile/library.h"
#include "launcher/survey/surveyor.h"

bool share_is_asked_for(const struct share *share)
{
    return share->role >= SHARE_WORKSPACE;
}

void add_share(struct surveyor *surveyor, const struct resolved *place, enum share_role role,
               bool writable)
{
    struct survey *survey = surveyor->survey;
    list_add(surveyor->pool, survey->shares,
             (struct share){place->path, role, writable, place->status, NULL});
    list_each(link, place->links)
        list_add(surveyor->pool, survey->links, *link);
}

struct cover *add_cover(struct surveyor *surveyor, const struct resolved *place,
                        enum cover_role role, const char *content)
{
    if (!surveyor->scope.mounts && role != COVER_HIDDEN &&
        is_writable_inside(surveyor->survey, place->path))
        return NULL;
    list_add(surveyor->pool, surveyor->survey->covers,
             (struct cover){place->path, role, place->status, .content = content});
    return &surveyor->survey->covers.items[surveyor->survey->covers.count - 1];
}

void add_landmark(struct surveyor *surveyor, enum landmark_kind kind, const struct resolved *place)
{
    list_add(surveyor->pool, surveyor->survey->landmarks,
             landmark_make(kind, place->path, &place->status));
}

void add_warning(struct surveyor *surveyor, const char *format, ...)
{
    SCOPED(buf_free) struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    strings_add_once(surveyor->pool, &surveyor->survey->warnings,
                     pool_copy(surveyor->pool, buf_text(&text)));
}

const struct share *share_holding(const struct survey *survey, const char *path)
{
    const struct share *innermost = NULL;
    list_each(share, survey->shares) {
        if (path_within(path, share->path) &&
            (!innermost || strlen(share->path) >= strlen(innermost->path)))
            innermost = share;
    }
    return innermost;
}

bool is_writable_inside(const struct survey *survey, const char *path)
{
    const struct share *share = share_holding(survey, path);
    return share && share->writable;
}

bool is_granted_within(const struct survey *survey, const char *path)
{
    list_each(share, survey->shares) {
        if (share_is_asked_for(share) && path_within(share->path, path))
            return true;
    }
    return false;
}

/* A workspace that is read-only today may have been written by yesterday's run. */
const struct link *untrusted_link(const struct survey *survey, const struct resolved *place)
{
    list_each(link, place->links) {
        const struct share *share = share_holding(survey, link->path);
        if (share && (share->role == SHARE_UNCONFINED || streq(share->path, "/")))
            continue;
        if (path_within(link->path, survey->workspace) || (share && share->writable))
            return link;
    }
    return NULL;
}

static void guard_existing(struct surveyor *surveyor, const char *path, const char *why,
                           const struct stat *status)
{
    struct pool *pool = surveyor->pool;
    struct survey *survey = surveyor->survey;
    const struct share *share = share_holding(survey, path);
    if (!share || !share->writable)
        return;
    if (streq(share->path, path)) {
        add_warning(surveyor, "%s (%s) is writable, as you asked", path, why);
        list_add(pool, survey->watch.trusted, path);
        return;
    }
    if (S_ISREG(status->st_mode) && status->st_nlink > 1)
        add_warning(surveyor, "%s (%s) has another hard link, which is not protected", path, why);
    list_add(pool, survey->guards, (struct guard){path, why, *status, false});
    if (!S_ISLNK(status->st_mode))
        list_add(pool, survey->landmarks, landmark_make(LANDMARK_GUARDED, path, status));
    if (!surveyor->scope.mounts)
        list_add(pool, survey->watch.unguarded, path);
    if (surveyor->scope.mounts || !S_ISDIR(status->st_mode))
        list_add(pool, survey->watch.trusted, git_watch_stamp(pool, path, status));
}

void guard_link(struct surveyor *surveyor, const char *path, const char *why)
{
    struct stat status;
    if (look_lstat(path, &status) == 0)
        guard_existing(surveyor, pool_copy(surveyor->pool, path), why, &status);
}

void add_guard(struct surveyor *surveyor, const char *path, const char *why)
{
    struct survey *survey = surveyor->survey;
    struct resolved place;
    if (resolve_path(surveyor->pool, path, &place) < 0)
        place.path = NULL;
    list_each(link, place.links)
        guard_link(surveyor, link->path, why);
    if (place.path && place.exists)
        guard_existing(surveyor, place.path, why, &place.status);
    else if (place.path && is_writable_inside(survey, place.path))
        list_add(surveyor->pool, survey->watch.absent, place.path);
}

static void add_essential_guard(struct surveyor *surveyor, const char *path, const char *why)
{
    struct survey *survey = surveyor->survey;
    size_t first = survey->guards.count;
    add_guard(surveyor, path, why);
    for (size_t i = first; i < survey->guards.count; i++)
        survey->guards.items[i].is_essential = true;
}

int guard_trusted(struct surveyor *surveyor, const char *path, const char *why)
{
    struct resolved place;
    const struct share *share = resolve_existing(surveyor->pool, path, &place)
                                    ? share_holding(surveyor->survey, place.path)
                                    : NULL;
    if (share && share->writable && streq(share->path, place.path))
        return fail_input(surveyor->err, "%s: %s is %s, which no sandbox may change", share->origin,
                          place.path, why);
    add_essential_guard(surveyor, path, why);
    return 0;
}

static int survey_own_files(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    struct resolved state;
    if (resolve_path(surveyor->pool, surveyor->host->state, &state) < 0)
        return fail_errno(surveyor->err, "cannot reach the state folder %s", surveyor->host->state);
    list_each(share, survey->shares) {
        if (share_is_asked_for(share) && path_within(share->path, state.path))
            return fail_input(surveyor->err, "%s is astbox's own state, which no sandbox may see",
                              share->path);
    }
    survey->state = state.path;
    survey->state_is_in_a_share = share_holding(survey, state.path);
    if (state.exists) {
        add_cover(surveyor, &state, COVER_STATE, "");
        add_essential_guard(surveyor, surveyor->host->state, "astbox's state");
    }

    list_each(file, surveyor->profile->files) {
        if (guard_trusted(surveyor, *file, "the profile") < 0)
            return -1;
    }
    if (surveyor->profile->report_folder)
        list_add(surveyor->pool, survey->pins, surveyor->profile->report_folder);
    strings folders = library_folders(surveyor->pool, surveyor->host);
    list_each(folder, folders)
        add_essential_guard(surveyor, *folder, "astbox's profiles");
    return 0;
}

static int take_steps(struct surveyor *surveyor)
{
    if (survey_workspace(surveyor) < 0 || survey_grants(surveyor) < 0 || survey_image(surveyor) < 0)
        return -1;
    survey_system(surveyor);
    if (surveyor->scope.filesystem) {
        survey_account(surveyor);
        survey_toolchains(surveyor);
        survey_own_repository(surveyor);
        if (survey_search(surveyor) < 0)
            return -1;
        survey_git(surveyor);
        survey_secrets(surveyor);
    }
    if (!surveyor->scope.mounts && surveyor->host->uid == 0)
        survey_root_only(surveyor);
    survey_credentials(surveyor);
    survey_sockets(surveyor);
    if (survey_exits(surveyor) < 0 || survey_own_files(surveyor) < 0 ||
        tools_survey(surveyor) < 0 || planted_survey(surveyor) < 0)
        return -1;
    if (surveyor->scope.filesystem)
        survey_git_view(surveyor);
    return 0;
}

int survey_take(struct pool *pool, const struct host *host, const struct profile *profile,
                struct survey_scope scope, struct survey *survey, struct error *err)
{
    struct pool scratch = {0};
    *survey = (struct survey){.scan = {.inotify = -1}};
    struct surveyor surveyor = {
        .pool = pool,
        .scratch = &scratch,
        .host = host,
        .profile = profile,
        .scope = scope,
        .survey = survey,
        .err = err,
    };
    int result = take_steps(&surveyor);
    pool_free(&scratch);
    /* Or init and the monitor would each keep a copy of the room that git's index took. */
    if (survey->search.is_large)
        (void)malloc_trim(0);
    return result;
}
