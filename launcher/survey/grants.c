/* The workspace, and the paths that the user asked to show or hide. */
#include "common/path.h"
#include "launcher/host/pattern.h"
#include "launcher/survey/surveyor.h"

#define SPARE_HOME "/home/astbox"

static void find_home(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    struct resolved home;
    survey->home = SPARE_HOME;
    if (!surveyor->host->home || resolve_path(surveyor->pool, surveyor->host->home, &home) < 0 ||
        streq(home.path, "/"))
        return;
    survey->home = home.path;
    list_each(link, home.links)
        list_add(surveyor->pool, survey->links, *link);
    if (home.exists)
        add_landmark(surveyor, LANDMARK_HOME, &home);
}

static bool is_kernel_folder(const char *path)
{
    return path_within(path, "/proc") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

/* With no L3, all of the host is there. Root's sandbox runs as nobody in particular, though, and
 * needs the outermost folder that only its owner may enter shown as its own. */
static void share_unconfined(struct surveyor *surveyor, const char *path)
{
    struct resolved place;
    if (!resolve_existing(surveyor->pool, path, &place))
        return;
    for (struct resolved above = place; !streq(above.path, "/");) {
        if (!resolve_existing(surveyor->pool, path_parent(surveyor->pool, above.path), &above))
            break;
        if (!(above.status.st_mode & S_IXOTH))
            place = above;
    }
    add_share(surveyor, &place, SHARE_UNCONFINED, true);
}

/* The folder that the user stands in is likely to have been a workspace, unless it holds the home.
 */
static int check_workspace_links(struct surveyor *surveyor, const struct resolved *workspace)
{
    const char *here = surveyor->host->current_folder;
    if (!here || path_within(surveyor->survey->home, here) || path_within(workspace->path, here))
        return 0;
    list_each(link, workspace->links) {
        if (path_within(link->path, here))
            return fail_input(surveyor->err,
                              "%s is a link that a sandbox could have made; if you do mean %s, "
                              "name that as the workspace",
                              link->path, workspace->path);
    }
    return 0;
}

int survey_workspace(struct surveyor *surveyor)
{
    const struct host *host = surveyor->host;
    const struct profile *profile = surveyor->profile;
    struct survey *survey = surveyor->survey;
    struct error *err = surveyor->err;
    const char *path = profile->workspace ? profile->workspace : ".";
    struct resolved place;
    if (host_expand(surveyor->pool, host, host->current_folder, path, &path, err) < 0)
        return fail_within(err, "the workspace");
    if (resolve_path(surveyor->pool, path, &place) < 0)
        return fail_input_errno(err, "cannot reach the workspace %s", path);
    if (!place.exists)
        return fail_input(err, "the workspace %s does not exist", path);
    if (!S_ISDIR(place.status.st_mode) || is_kernel_folder(place.path))
        return fail_input(err, "the workspace %s is not an ordinary folder", path);

    find_home(surveyor);
    if (check_workspace_links(surveyor, &place) < 0)
        return -1;
    bool holds_home = host->home && path_within(survey->home, place.path);
    if ((holds_home || streq(place.path, "/")) && !profile->wide_workspace)
        return fail_input(err,
                          "the workspace %s would expose %s; use a project folder, or insist with "
                          "--wide-workspace and a target that such a sandbox can meet",
                          place.path,
                          streq(place.path, "/") ? "the whole host" : "your whole home");

    survey->workspace = place.path;
    bool already_there = host->current_folder && path_within(host->current_folder, place.path);
    survey->start_folder = already_there ? host->current_folder : place.path;
    if (surveyor->scope.filesystem) {
        add_share(surveyor, &place, SHARE_WORKSPACE, true);
        return 0;
    }
    share_unconfined(surveyor, "/");
    if (host->is_root) {
        share_unconfined(surveyor, survey->home);
        share_unconfined(surveyor, survey->workspace);
    }
    return 0;
}

/* Relative paths start at the workspace, which can surprise someone who is standing elsewhere. */
static int check_base(struct surveyor *surveyor, const struct setting *setting)
{
    const char *here = surveyor->host->current_folder;
    struct resolved place;
    if (here && starts_with(setting->origin, "--") && !strchr("/~", setting->value[0]) &&
        resolve_existing(surveyor->pool, path_join(surveyor->pool, here, setting->value), &place))
        return fail_input(surveyor->err,
                          "%s: %s is not in the workspace, where relative paths start; write %s",
                          setting->origin, setting->value, place.path);
    return 0;
}

static int add_grant(struct surveyor *surveyor, const struct setting *grant, bool writable,
                     struct resolved *place)
{
    struct survey *survey = surveyor->survey;
    struct error *err = surveyor->err;
    const char *path = NULL;
    if (host_expand(surveyor->pool, surveyor->host, survey->workspace, grant->value, &path, err) <
        0)
        return fail_within(err, "%s", grant->origin);
    if (resolve_path(surveyor->pool, path, place) < 0)
        return fail_input_errno(err, "%s: cannot reach %s", grant->origin, path);
    if (!place->exists && check_base(surveyor, grant) < 0)
        return -1;
    if (!place->exists)
        return fail_input(err, "%s: %s does not exist", grant->origin, path);
    if (is_kernel_folder(place->path))
        return fail_input(err,
                          "%s: %s cannot be granted, as the sandbox has its own /proc and /dev",
                          grant->origin, place->path);

    list_each(earlier, survey->shares) {
        if (!streq(earlier->path, place->path))
            continue;
        if (earlier->origin && earlier->writable != writable)
            return fail_input(err, "%s: %s is read-only here, but writable at %s", grant->origin,
                              place->path, earlier->origin);
        earlier->writable = writable;
        earlier->origin = grant->origin;
        return 0;
    }
    add_share(surveyor, place, SHARE_GRANT, writable);
    survey->shares.items[survey->shares.count - 1].origin = grant->origin;
    return 0;
}

static int hide_path(struct surveyor *surveyor, const struct setting *setting, const char *path)
{
    struct resolved place;
    if (resolve_path(surveyor->pool, path, &place) < 0)
        return fail_input_errno(surveyor->err, "%s: cannot reach %s", setting->origin, path);
    if (!place.exists)
        return 0;
    if (path_within(surveyor->survey->start_folder, place.path) || streq(place.path, "/usr"))
        return fail_input(surveyor->err, "%s: %s cannot be hidden, as it holds %s", setting->origin,
                          place.path, streq(place.path, "/usr") ? "the system" : "the workspace");
    list_each(share, surveyor->survey->shares) {
        if (share->origin && path_within(share->path, place.path))
            return fail_input(surveyor->err, "%s: %s is hidden here, but %s is granted at %s",
                              setting->origin, place.path, share->path, share->origin);
    }
    list_add(surveyor->pool, surveyor->hidden, place.path);
    add_cover(surveyor, &place, COVER_HIDDEN, "");
    /* Or the workload could aim the link elsewhere, and the next run would hide that instead. */
    list_each(link, place.links)
        guard_link(surveyor, link->path, "leads to a hidden path");
    return 0;
}

static int add_hidden(struct surveyor *surveyor, const struct setting *setting)
{
    const char *pattern = NULL;
    const char *workspace = surveyor->survey->workspace;
    if (host_expand(surveyor->pool, surveyor->host, workspace, setting->value, &pattern,
                    surveyor->err) < 0)
        return fail_within(surveyor->err, "%s", setting->origin);
    bool relative = !strchr("/~", setting->value[0]);
    pattern = relative ? setting->value : pattern;
    strings patterns = pattern_expand(surveyor->pool, workspace, pattern);
    list_each(each, patterns)
        list_add(surveyor->pool, surveyor->survey->scan.hidden_patterns, *each);
    strings paths = pattern_resolve(surveyor->pool, workspace, pattern);
    list_each(path, paths) {
        if (hide_path(surveyor, setting, *path) < 0)
            return -1;
    }
    return paths.count == 0 ? check_base(surveyor, setting) : 0;
}

int survey_grants(struct surveyor *surveyor)
{
    const struct profile *profile = surveyor->profile;
    size_t count = profile->write.count + profile->read.count;
    struct resolved *places = pool_alloc(surveyor->scratch, count * sizeof *places);
    const struct setting **grants = pool_alloc(surveyor->scratch, count * sizeof *grants);
    for (size_t i = 0; i < count; i++) {
        bool writable = i < profile->write.count;
        grants[i] =
            writable ? &profile->write.items[i] : &profile->read.items[i - profile->write.count];
        if (add_grant(surveyor, grants[i], writable, &places[i]) < 0)
            return -1;
    }
    /* Only now is it known which folders a workload can have written. */
    for (size_t i = 0; i < count; i++) {
        const struct link *link = untrusted_link(surveyor->survey, &places[i]);
        if (link)
            return fail_input(surveyor->err,
                              "%s: %s is a link that a sandbox could have made; if you do mean %s, "
                              "grant that",
                              grants[i]->origin, link->path, places[i].path);
    }
    list_each(setting, profile->hide) {
        if (add_hidden(surveyor, setting) < 0)
            return -1;
    }
    return 0;
}
