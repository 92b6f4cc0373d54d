/* Decides which secrets, sockets and FIFOs to mask, and notes each for the probe to try. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/secrets/state.h"

static bool is_redacted_git_config(const struct view *view, const char *path)
{
    list_each(mask, view->masks) {
        if (mask->role == MASK_GIT_CONFIG && streq(mask->path, path))
            return true;
    }
    return false;
}

static void mask_secret(struct secrets *secrets, struct resolved file,
                        const struct finding *finding)
{
    struct context *context = secrets->context;
    struct pool *pool = context->pool;
    bool is_in_workspace = path_within(file.path, context->view.workspace);
    view_add_probe_path(
        context, is_in_workspace ? PROBE_PATH_WORKSPACE_SECRET : PROBE_PATH_CREDENTIAL, &file);
    if (is_in_workspace)
        list_add(pool, secrets->in_workspace, file.path);
    if (scan_root_of(&secrets->request, file.path)->is_requested)
        list_add(pool, secrets->remembered[mask_cause_of(finding->secret)], file.path);
    if (!secrets->search.masks_secrets || view_has_grant_within(&context->view, file.path) ||
        path_within_any(file.path, &context->view.searched_hidden))
        return;
    /* A FIFO gets a regular file too, as a program that loads it would block on an empty FIFO. */
    file.status.st_mode = S_IFREG | (file.status.st_mode & ACCESSPERMS);
    struct mask *mask = view_add_mask(context, &file, MASK_SECRET,
                                      finding->data ? pool_copy(pool, finding->data) : "");
    if (!mask)
        return;
    mask->is_committed_text = finding->data && !finding_has_keys(finding);
    mask->why = secret_kind_reason(finding->secret);
    mask->writable = scan_is_reflog(file.path);
}

/* A read-only mount does not stop a write to a FIFO, so one in any bind mount is a way out. The
 * finding's path may hold a link, which must not lead a forged mask to a file outside the search.
 */
static void consider_finding(struct secrets *secrets, const struct finding *finding)
{
    struct context *context = secrets->context;
    struct resolved file;
    if (!resolve_existing(context->pool, finding->path, &file) ||
        !scan_root_of(&secrets->request, file.path) ||
        is_redacted_git_config(&context->view, file.path))
        return;
    bool is_fifo = S_ISFIFO(file.status.st_mode);
    if (finding->secret && (is_fifo || S_ISREG(file.status.st_mode)))
        mask_secret(secrets, file, finding);
    if (is_fifo)
        view_add_probe_path(context, PROBE_PATH_HOST_FIFO, &file);
    if (is_fifo && has_own_network(context) && !view_has_grant_within(&context->view, file.path))
        (void)view_add_mask(context, &file, MASK_FIFO, "");
}

/* A build that meets an empty source file would otherwise fail for no reason that it could give. */
static void write_notice(struct secrets *secrets)
{
    enum {
        MOST_NAMED = 3
    };
    struct context *context = secrets->context;
    const struct view *view = &context->view;
    SCOPED(buf_free) struct buf names = {0};
    size_t count = 0;
    list_each(path, secrets->remembered[MASKS_BY_CONTENT]) {
        if (path_within(*path, view->workspace) && !view_has_grant_within(view, *path) &&
            count++ < MOST_NAMED)
            buf_format(&names, "%s%s", count > 1 ? ", " : "", path_beneath(*path, view->workspace));
    }
    if (count > MOST_NAMED)
        buf_format(&names, " and %zu more", count - MOST_NAMED);
    if (count > 0 && secrets->search.masks_secrets && spec_can_mount(&context->spec))
        secrets->notice = pool_format(context->pool, "masked for holding a secret: %s", names.data);
}

static void mask_found_files(struct secrets *secrets)
{
    const char *last = "";
    size_t count = 0;
    list_each(finding, secrets->result.findings) {
        if ((finding->kind != FINDING_SECRET && finding->kind != FINDING_FIFO) ||
            streq(finding->path, last))
            continue;
        last = finding->path;
        if (++count > SECRETS_MAX_MASKS) {
            search_note_unfinished(secrets, "masks",
                                   pool_format(secrets->context->pool,
                                               "over %d files are to be masked, such as %s",
                                               SECRETS_MAX_MASKS, finding->path));
            return;
        }
        consider_finding(secrets, finding);
    }
    write_notice(secrets);
}

/* The paths of the findings of one KIND, sorted, in the scratch pool. */
static strings found_paths(const struct secrets *secrets, enum finding_kind kind)
{
    strings paths = {0};
    list_each(finding, secrets->result.findings) {
        if (finding->kind == kind)
            list_add(&secrets->context->scratch, paths, finding->path);
    }
    return paths;
}

/* Something that the sandbox's own user could not open anyway needs no mask. */
static bool is_open_to_sandbox(const struct context *context, const struct resolved *place)
{
    const struct bind *bind = view_bind_at(&context->view, place->path);
    if (!bind)
        return false;
    if (!context->host->is_root)
        return place->status.st_uid == context->host->uid || checked_access(place->path, R_OK) == 0;
    return bind->role != BIND_SYSTEM || (place->status.st_mode & S_IROTH);
}

static void consider_credential(struct secrets *secrets, const char *path)
{
    struct context *context = secrets->context;
    struct view *view = &context->view;
    struct resolved place;
    if (!resolve_existing(context->pool, path, &place) ||
        !(S_ISDIR(place.status.st_mode) || S_ISREG(place.status.st_mode)))
        return;
    view_add_probe_path(context, PROBE_PATH_CREDENTIAL, &place);
    list_each(bind, view->binds) {
        if (path_within(bind->path, place.path) && !text_matches(bind->path, policy_harmless_files))
            list_add(context->pool, view->probe_paths,
                     probe_path_make(PROBE_PATH_CREDENTIAL, bind->path, &bind->status));
    }
    if (secrets->search.masks_secrets && is_open_to_sandbox(context, &place) &&
        !view_has_grant_within(view, place.path))
        (void)view_add_mask(context, &place, MASK_SECRET, "");
}

/* What a repository tracks there is source, as in a collection of dotfiles, and the scanner has
 * judged it by its content. */
static void consider_other_home(struct secrets *secrets, const char *home, const char *pattern,
                                const strings *tracked)
{
    struct context *context = secrets->context;
    strings paths = pattern_resolve(&context->scratch, home, pattern);
    list_each(path, paths) {
        struct stat status;
        if (strings_sorted_contain(tracked, *path) || checked_lstat(*path, &status) < 0 ||
            S_ISLNK(status.st_mode))
            continue;
        consider_credential(secrets, *path);
        /* So that a run cannot unmask it for the next by listing it in the index. */
        strings_add_once(context->pool, &secrets->remembered[MASKS_BY_NAME],
                         pool_copy(context->pool, *path));
    }
}

static void mask_credentials(struct secrets *secrets)
{
    struct context *context = secrets->context;
    strings homes = found_paths(secrets, FINDING_HOME);
    strings tracked = found_paths(secrets, FINDING_TRACKED);
    policy_each(pattern, policy_credential_paths) {
        bool in_home = starts_with(*pattern, "~/");
        const char *rest = *pattern + (in_home ? strlen("~/") : 0);
        strings paths = pattern_resolve(&context->scratch, context->view.home, rest);
        list_each(path, paths)
            consider_credential(secrets, *path);
        /* Under sudo, or with HOME moved, the workspace may be a home that is not the caller's. */
        list_each(root, secrets->request.roots) {
            if (in_home && strings_sorted_contain(&homes, root->path) &&
                !streq(root->path, context->view.home))
                consider_other_home(secrets, root->path, rest, &tracked);
        }
    }
}

/* The last column of /proc/net/unix is the path that a socket was bound to. */
static void list_bound_sockets(struct pool *pool, strings *paths)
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
            list_add(pool, *paths, pool_copy(pool, path + 1));
    }
}

/* A read-only mount does not stop a connection, so a socket in any bind mount is a way out. */
static void mask_sockets(struct secrets *secrets)
{
    struct context *context = secrets->context;
    struct pool *scratch = &context->scratch;
    strings paths = found_paths(secrets, FINDING_SOCKET);
    list_bound_sockets(scratch, &paths);
    const char *agent = getenv("SSH_AUTH_SOCK");
    struct resolved own_agent;
    if (!agent || agent[0] != '/' || !resolve_existing(scratch, agent, &own_agent))
        own_agent.path = "";
    else
        strings_add_once(scratch, &paths, own_agent.path);
    policy_each(path, policy_host_sockets)
        strings_add_once(scratch, &paths, *path);
    list_each(bind, context->view.binds) {
        if (S_ISSOCK(bind->status.st_mode))
            strings_add_once(scratch, &paths, bind->path);
    }

    list_each(path, paths) {
        struct resolved place;
        if (!resolve_existing(context->pool, *path, &place) || !S_ISSOCK(place.status.st_mode))
            continue;
        view_add_probe_path(context, PROBE_PATH_HOST_SOCKET, &place);
        bool is_agent =
            streq(place.path, own_agent.path) || text_matches(place.path, policy_agent_sockets);
        if (is_agent)
            view_add_probe_path(context, PROBE_PATH_CREDENTIAL, &place);
        if ((has_own_network(context) || (is_agent && secrets->search.masks_secrets)) &&
            !view_has_grant_within(&context->view, place.path))
            (void)view_add_mask(context, &place, MASK_SOCKET, "");
    }
}

void masks_plan(struct secrets *secrets)
{
    mask_found_files(secrets);
    mask_credentials(secrets);
    mask_sockets(secrets);
}
