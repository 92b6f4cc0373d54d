/* Starts the pre-run scan, and takes it through its steps. */
#include <stdlib.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/git/state.h"

/* The helper's environment is wiped, so each value is copied. */
static void add_chosen_config(struct pool *pool, const struct host *host, const char *path,
                              strings *files)
{
    if (path && path[0] && (path[0] == '/' || host->current_dir))
        list_add(pool, *files, path_join(pool, host->current_dir, path));
}

static strings list_user_configs(struct pool *pool, const struct host *host)
{
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    strings files = {0};
    list_add(pool, files, "/etc/gitconfig");
    add_chosen_config(pool, host, getenv("GIT_CONFIG_SYSTEM"), &files);
    if (!chosen && host->config_home)
        list_add(pool, files, path_join(pool, host->config_home, "git/config"));
    if (!chosen && host->home)
        list_add(pool, files, path_join(pool, host->home, ".gitconfig"));
    add_chosen_config(pool, host, chosen, &files);
    return files;
}

/* An empty entry stands for the current directory. */
static strings list_search_path(struct pool *pool)
{
    const char *path = getenv("PATH");
    strings dirs = text_split(pool, path ? path : "", ":");
    if (path && strstr(pool_format(pool, ":%s:", path), "::"))
        list_add(pool, dirs, ".");
    return dirs;
}

static strings list_git_variables(struct pool *pool)
{
    strings variables = {0};
    for (char **variable = environ; *variable; variable++) {
        size_t length = strcspn(*variable, "=");
        bool is_read = starts_with(*variable, "GIT_CONFIG_");
        policy_each(line, policy_git_variables)
            is_read |= strncmp(*line, *variable, length) == 0 && strcspn(*line, " \t") == length;
        if (is_read)
            list_add(pool, variables, pool_copy(pool, *variable));
    }
    return variables;
}

static int receive_step(struct git *git, struct error *err)
{
    git->has_scanned_own = !git->may_announce;
    int result = git_helper_receive(
        &git->scanner, (struct record_handler){git_handle_prerun_record, .data = git}, err);
    if (result < 0 && git->failure.text[0])
        *err = git->failure;
    return result < 0 ? fail_within(err, "L3: cannot check the git repositories") : 0;
}

static int take_step(struct git *git, struct git_step *step, struct error *err)
{
    struct codec message = {0};
    git_transfer_step(&message, step);
    git_helper_send(&git->scanner, &message, -1);
    return receive_step(git, err);
}

static bool exists(struct pool *pool, const char *dir, const char *name)
{
    struct stat status;
    return checked_lstat(path_join(pool, dir, name), &status) == 0;
}

/* Whether the search for secrets may need to read more than the workspace, and so has to wait for
 * the scan's first step. In the usual case, a .git directory with no include, the two overlap. This
 * searches the configuration for one word, and does not parse it. */
static bool may_reach_outside(struct pool *pool, const char *workspace)
{
    const char *dot_git = path_join(pool, workspace, ".git");
    struct stat status;
    if (checked_lstat(dot_git, &status) < 0) {
        for (const char *dir = workspace; !streq(dir, "/");) {
            dir = path_parent(pool, dir);
            if (exists(pool, dir, ".git"))
                return true;
        }
        return false;
    }
    SCOPED(buf_free) struct buf config = {0};
    return !S_ISDIR(status.st_mode) || exists(pool, dot_git, "commondir") ||
           exists(pool, dot_git, "config.worktree") || exists(pool, dot_git, "modules") ||
           exists(pool, dot_git, "objects/info/alternates") ||
           file_read(AT_FDCWD, path_join(pool, dot_git, "config"), GIT_CONFIG_MAX_BYTES, &config) <
               0 ||
           strcasestr(buf_text(&config), "include");
}

int git_prerun_start(struct git *git, struct error *err)
{
    struct context *context = git->context;
    struct pool *scratch = &context->scratch;
    const struct host *host = context->host;
    const struct view *view = &context->view;
    SCOPED(pool_free) struct pool secret = {0}; /* no other helper may inherit the variables */
    struct git_prerun_request request = {
        .workspace = view->workspace,
        .sandbox_home = view->home,
        .home = host->home,
        .config_home = host->config_home,
        .uid = host->uid,
        .is_root = host->is_root,
        .masks_secrets = secrets_search(context)->masks_secrets,
        .carries_tools = !view->image.path && !context->profile->has_empty_caches,
        .user_configs = list_user_configs(scratch, host),
        .search_path = list_search_path(scratch),
        .variables = list_git_variables(&secret),
    };
    list_each(bind, view->binds)
        list_add(scratch, request.binds,
                 (struct git_bind){bind->path, bind->writable, bind_is_asked_for(bind)});
    request.announces_paths = request.carries_tools && git_may_name_paths(&request);
    struct helper_request helper = {"astbox-prerun", CONFINE_READ, .main = git_prerun_main,
                                    .data = &request};
    list_add(scratch, helper.access.readable, "/");
    if (git_helper_start(helper, &git->scanner, err) < 0)
        return fail_within(err, "L3: cannot check the git repositories");
    pool_free(&secret);
    git->may_announce = request.announces_paths;
    if (git->may_announce && receive_step(git, err) < 0)
        return -1;
    git->may_announce = false;
    git->may_claim_outer = may_reach_outside(scratch, view->workspace);
    int result = git->may_claim_outer ? receive_step(git, err) : 0;
    git->may_claim_outer = false;
    return result;
}

int git_prerun_scan_nested(struct git *git, struct error *err)
{
    struct context *context = git->context;
    const struct secrets_search *search = secrets_search(context);
    if (!git->has_scanned_own && receive_step(git, err) < 0)
        return -1;
    struct git_step step = {0};
    list_each(dir, search->checkouts) {
        if (!streq(*dir, context->view.workspace))
            list_add(&context->scratch, step.checkouts, *dir);
    }
    list_each(dir, search->gitdirs) {
        if (!streq(*dir, path_join(&context->scratch, context->view.workspace, ".git")))
            list_add(&context->scratch, step.gitdirs, *dir);
    }
    return step.checkouts.count + step.gitdirs.count > 0 ? take_step(git, &step, err) : 0;
}

int git_prerun_plan_masks(struct git *git, struct error *err)
{
    struct context *context = git->context;
    const struct view *view = &context->view;
    struct git_step step = {.is_last = true, .is_monitored = secrets_search(context)->is_monitored};
    list_each(mask, view->masks) {
        if (mask->role < MASK_RESOLVER && view_is_writable(view, mask->path))
            list_add(&context->scratch, step.masks,
                     (struct git_mask){(uint32_t)(mask - view->masks.items), mask->path,
                                       mask->role == MASK_SECRET, mask->role == MASK_HIDDEN,
                                       S_ISREG(mask->status.st_mode), mask->is_committed_text});
    }
    int result = take_step(git, &step, err);
    fd_close(&git->scanner.channel); /* it is reaped later, so that its exit delays nothing */
    return result;
}
