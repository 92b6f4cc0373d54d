/* Decides which secrets, sockets and FIFOs to mask, and notes each for the probe to try. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/look.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/host/pattern.h"
#include "launcher/survey/surveyor.h"

static bool is_redacted_git_config(const struct survey *survey, const char *path)
{
    list_each(cover, survey->covers) {
        if (cover->role == COVER_GIT_CONFIG && streq(cover->path, path))
            return true;
    }
    return false;
}

static void mask_secret(struct surveyor *surveyor, struct resolved file,
                        const struct finding *finding)
{
    struct survey *survey = surveyor->survey;
    bool is_in_workspace = path_within(file.path, survey->workspace);
    add_landmark(surveyor, is_in_workspace ? LANDMARK_WORKSPACE_SECRET : LANDMARK_CREDENTIAL,
                 &file);
    if (is_in_workspace)
        list_add(surveyor->pool, survey->masked_secrets, file.path);
    if (scan_root_of(&survey->scan, finding->path)->is_requested)
        list_add(
            surveyor->pool,
            survey->remembered[finding->secret == SECRET_NAME ? MASKS_BY_NAME : MASKS_BY_CONTENT],
            file.path);
    if (!surveyor->scope.credentials || is_granted_within(survey, file.path))
        return;
    /* Even for a FIFO, as a program that loads it would wait on another. */
    file.status.st_mode = S_IFREG | (file.status.st_mode & ACCESSPERMS);
    struct cover *cover = add_cover(surveyor, &file, COVER_SECRET,
                                    finding->data ? pool_copy(surveyor->pool, finding->data) : "");
    if (cover) {
        cover->is_committed_text = finding->data != NULL;
        cover->why = secret_kind_reason(finding->secret);
    }
}

/* A read-only mount does not stop a write to a FIFO, so one in any share is a way out. */
static void consider_finding(struct surveyor *surveyor, const struct finding *finding)
{
    struct resolved file;
    if (!resolve_existing(surveyor->pool, finding->path, &file) ||
        is_redacted_git_config(surveyor->survey, file.path))
        return;
    bool is_fifo = S_ISFIFO(file.status.st_mode);
    if (finding->secret && (is_fifo || S_ISREG(file.status.st_mode)))
        mask_secret(surveyor, file, finding);
    if (is_fifo)
        add_landmark(surveyor, LANDMARK_HOST_FIFO, &file);
    if (is_fifo && surveyor->scope.network && !is_granted_within(surveyor->survey, file.path))
        add_cover(surveyor, &file, COVER_FIFO, "");
}

/* A build that meets an empty source file would otherwise fail for no reason that it could give. */
static void write_notice(struct surveyor *surveyor)
{
    enum {
        MOST_NAMED = 3
    };
    struct survey *survey = surveyor->survey;
    SCOPED(buf_free) struct buf names = {0};
    size_t count = 0;
    list_each(path, survey->remembered[MASKS_BY_CONTENT]) {
        if (path_within(*path, survey->workspace) && !is_granted_within(survey, *path) &&
            count++ < MOST_NAMED)
            buf_format(&names, "%s%s", count > 1 ? ", " : "",
                       path_beneath(*path, survey->workspace));
    }
    if (count > MOST_NAMED)
        buf_format(&names, " and %zu more", count - MOST_NAMED);
    if (count > 0 && surveyor->scope.credentials && surveyor->scope.mounts)
        survey->notice = pool_format(surveyor->pool, "masked for holding a secret: %s", names.data);
}

void survey_secrets(struct surveyor *surveyor)
{
    const char *last = "";
    size_t count = 0;
    list_each(finding, surveyor->found_secrets) {
        if (streq(finding->path, last))
            continue;
        last = finding->path;
        if (++count > SCAN_MAX_MASKS) {
            note_unfinished_search(surveyor, "masks",
                                   pool_format(surveyor->pool,
                                               "over %d files are to be masked, such as %s",
                                               SCAN_MAX_MASKS, finding->path));
            return;
        }
        consider_finding(surveyor, finding);
    }
    write_notice(surveyor);
}

/* Something that the sandbox's own user could not open anyway needs no mask. */
static bool is_open_to_sandbox(const struct surveyor *surveyor, const struct resolved *place)
{
    const struct share *share = share_holding(surveyor->survey, place->path);
    if (!share)
        return false;
    if (!surveyor->host->is_root)
        return place->status.st_uid == surveyor->host->uid || look_access(place->path, R_OK) == 0;
    return share->role != SHARE_SYSTEM || (place->status.st_mode & S_IROTH);
}

static void consider_credential(struct surveyor *surveyor, const char *path)
{
    struct survey *survey = surveyor->survey;
    struct resolved place;
    if (!resolve_existing(surveyor->pool, path, &place) ||
        !(S_ISDIR(place.status.st_mode) || S_ISREG(place.status.st_mode)))
        return;
    add_landmark(surveyor, LANDMARK_CREDENTIAL, &place);
    list_each(share, survey->shares) {
        if (path_within(share->path, place.path) &&
            !text_matches(share->path, policy_harmless_files))
            list_add(surveyor->pool, survey->landmarks,
                     landmark_make(LANDMARK_CREDENTIAL, share->path, &share->status));
    }
    if (surveyor->scope.credentials && is_open_to_sandbox(surveyor, &place) &&
        !is_granted_within(survey, place.path))
        add_cover(surveyor, &place, COVER_SECRET, "");
}

/* What a repository tracks there is source, as in a collection of dotfiles, and has been judged
 * by the search. */
static void consider_other_home(struct surveyor *surveyor, const char *home, const char *pattern)
{
    strings paths = pattern_resolve(surveyor->scratch, home, pattern);
    list_each(path, paths) {
        struct checkout *checkout = checkout_holding(surveyor, *path);
        const char *relative = checkout ? path_beneath(*path, checkout->repository.worktree) : "";
        struct stat status;
        bool is_tracked = checkout && (git_index_find(&checkout->index, relative) ||
                                       git_index_has_beneath(&checkout->index, relative));
        if (is_tracked || look_lstat(*path, &status) < 0 || S_ISLNK(status.st_mode))
            continue;
        consider_credential(surveyor, *path);
        /* So that a run cannot unmask it for the next by listing it in the index. */
        strings_add_once(surveyor->pool, &surveyor->survey->remembered[MASKS_BY_NAME],
                         pool_copy(surveyor->pool, *path));
    }
}

void survey_credentials(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    policy_each(pattern, policy_credential_paths) {
        bool in_home = starts_with(*pattern, "~/");
        strings paths =
            pattern_resolve(surveyor->scratch, survey->home, *pattern + (in_home ? 2 : 0));
        list_each(path, paths)
            consider_credential(surveyor, *path);
        /* Under sudo, or with HOME moved, the workspace may be a home that is not "the" home. */
        list_each(home, surveyor->found_homes) {
            if (in_home && !streq(*home, survey->home))
                consider_other_home(surveyor, *home, *pattern + 2);
        }
    }
}

/* The last column of /proc/net/unix is the path that a socket was bound to. */
static void list_bound_sockets(struct surveyor *surveyor, strings *paths)
{
    enum {
        MAX_TABLE_BYTES = 16 * 1024 * 1024
    };
    SCOPED(buf_free) struct buf table = {0};
    (void)file_read(AT_FDCWD, "/proc/net/unix", MAX_TABLE_BYTES, &table);
    char *rest = table.data;
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        const char *path = strstr(line, " /");
        if (path && !starts_with(path, " /proc/") && !strings_contain(paths, path + 1))
            list_add(surveyor->scratch, *paths, pool_copy(surveyor->scratch, path + 1));
    }
}

/* A read-only mount does not stop a connection, so a socket in any share is a way out. */
void survey_sockets(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    strings *paths = &surveyor->found_sockets;
    list_bound_sockets(surveyor, paths);
    const char *agent = getenv("SSH_AUTH_SOCK");
    struct resolved own_agent;
    if (!agent || agent[0] != '/' || !resolve_existing(surveyor->scratch, agent, &own_agent))
        own_agent.path = "";
    else
        strings_add_once(surveyor->scratch, paths, own_agent.path);
    policy_each(path, policy_host_sockets)
        strings_add_once(surveyor->scratch, paths, *path);
    list_each(share, survey->shares) {
        if (S_ISSOCK(share->status.st_mode))
            strings_add_once(surveyor->scratch, paths, share->path);
    }

    list_each(path, *paths) {
        struct resolved place;
        if (!resolve_existing(surveyor->pool, *path, &place) || !S_ISSOCK(place.status.st_mode))
            continue;
        add_landmark(surveyor, LANDMARK_HOST_SOCKET, &place);
        bool is_agent =
            streq(place.path, own_agent.path) || text_matches(place.path, policy_agent_sockets);
        if (is_agent)
            add_landmark(surveyor, LANDMARK_CREDENTIAL, &place);
        if ((surveyor->scope.network || (is_agent && surveyor->scope.credentials)) &&
            !is_granted_within(survey, place.path))
            add_cover(surveyor, &place, COVER_SOCKET, "");
    }
}
