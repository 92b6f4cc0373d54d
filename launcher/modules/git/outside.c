/* The pre-run scan can read only the workspace and the grants, yet git's files may point anywhere.
 * It may have been taken over by one of them, and what it sends can end up inside the sandbox. So
 * it is never handed an arbitrary file, and its word is never enough for a bind mount. */
#include <fcntl.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/modules/git/state.h"

/* Git's own lists of paths, which hold no secret. */
static bool is_list_of_paths(struct pool *pool, const char *path)
{
    static const char *const anywhere[] = {"*/.git",       "*/.gitignore",   "*/.gitignore_global",
                                           "*/git/ignore", "*/info/exclude", NULL};
    static const char *const beside_head[] = {"commondir", "gitdir", "index", "sharedindex.*",
                                              NULL};
    struct stat status;
    return text_matches(path, anywhere) ||
           (text_matches(path_name(path), beside_head) &&
            checked_lstat(path_join(pool, path_parent(pool, path), "HEAD"), &status) == 0);
}

static bool is_shown(const struct view *view, const struct resolved *file)
{
    const struct bind *bind = view_bind_at(view, file->path);
    return bind && (bind_is_asked_for(bind) ||
                    (bind->role == BIND_SYSTEM && (file->status.st_mode & S_IROTH)));
}

static bool keep_filtered(void *text, struct helper *helper, const struct git_record *record)
{
    (void)helper;
    if (record->kind == RECORD_CONFIG && record->content)
        buf_add(text, record->content);
    return record->kind == RECORD_CONFIG;
}

/* Any other file is taken for a configuration, and a fresh helper leaves out all but a few
 * settings.
 */
bool git_handle_open(struct git *git, struct helper *helper, const struct git_record *request)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct resolved file;
    if (!git_resolve_exactly(&pool, request->path, S_IFREG, &file))
        return git_helper_reply(helper, (struct git_reply){EINVAL, NULL}, -1);
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, file.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return git_helper_reply(helper, (struct git_reply){(uint32_t)errno, NULL}, -1);
    if (is_shown(&git->context->view, &file) || is_list_of_paths(&pool, file.path))
        return git_helper_reply(helper, (struct git_reply){0}, fd);

    SCOPED(buf_free) struct buf text = {0};
    struct helper_request filter = {"astbox-config", CONFINE_DESCRIPTORS, .main = git_filter_main,
                                    .data = &fd,     .keep = &fd,         .keep_count = 1};
    return git_helper_run(filter, (struct record_handler){keep_filtered, .data = &text},
                          &git->failure) == 0 &&
           git_helper_reply(helper, (struct git_reply){0, buf_text(&text)}, -1);
}

static bool note_confirmation(void *is_confirmed, struct helper *helper,
                              const struct git_record *record)
{
    (void)helper;
    *(bool *)is_confirmed = true;
    return record->kind == RECORD_CHECKOUT;
}

/* Asks a fresh helper, which reads only the repository's own files. Returns 1 if they agree. */
static int confirm(struct git *git, const struct git_record *claim)
{
    struct context *context = git->context;
    struct pool *scratch = &context->scratch;
    struct git_confirm_request request = {context->view.workspace, claim};
    struct helper_request helper = {"astbox-confirm", CONFINE_READ, .main = git_confirm_main,
                                    .data = &request};
    list_add(scratch, helper.access.readable, claim->gitdir);
    if (!streq(claim->path, request.workspace))
        list_add(scratch, helper.access.readable, path_join(scratch, claim->path, ".git"));
    bool is_confirmed = false;
    if (git_helper_run(helper, (struct record_handler){note_confirmation, .data = &is_confirmed},
                       &git->failure) < 0)
        return -1;
    return is_confirmed;
}

/* The search for secrets asks git there whether a file is committed. */
static void let_search_read(struct context *context, const struct git_record *claim)
{
    secrets_add_gitdir(context, pool_copy(context->pool, claim->gitdir));
    secrets_add_gitdir(context, pool_copy(context->pool, claim->common));
}

/* The workspace is a subdirectory of the checkout. Returns 0, as nothing more is shown. */
static int use_enclosing_repository(struct git *git, const struct git_record *claim)
{
    struct context *context = git->context;
    if (!view_bind_at(&context->view, claim->gitdir))
        context_warn(context,
                     "the workspace is part of a repository that is not shown; to use git, add "
                     "--workspace %s",
                     claim->path);
    struct resolved dir;
    const char *dot_git = path_join(&context->scratch, claim->path, ".git");
    bool is_plain = streq(claim->gitdir, dot_git) && streq(claim->common, dot_git) &&
                    git_resolve_exactly(&context->scratch, dot_git, S_IFDIR, &dir);
    int confirmed = is_plain ? 1 : confirm(git, claim);
    if (confirmed > 0)
        let_search_read(context, claim);
    return confirmed < 0 ? -1 : 0;
}

/* A submodule's git directory is its own common one. A linked worktree's is COMMON/worktrees/NAME,
 * and does not count if a workload could have made it. */
static bool has_gits_layout(struct context *context, const struct git_record *claim)
{
    const char *parent = path_parent(&context->scratch, claim->gitdir);
    return streq(claim->gitdir, claim->common) ||
           (streq(parent, path_join(&context->scratch, claim->common, "worktrees")) &&
            !path_within(claim->gitdir, context->view.workspace) &&
            !view_is_writable(&context->view, parent));
}

/* The workspace is a linked worktree or a submodule. Only the word of the outer repository counts,
 * since a workload may have written the .git file. Returns 1 if that repository is now shown. */
static int bind_outer_repository(struct git *git, const struct git_record *claim)
{
    struct context *context = git->context;
    struct view *view = &context->view;
    struct resolved gitdir;
    struct resolved common;
    if (view_bind_at(view, claim->common) || path_within_any(claim->common, &view->hidden))
        return 0;
    int confirmed = has_gits_layout(context, claim) &&
                            git_resolve_exactly(context->pool, claim->gitdir, S_IFDIR, &gitdir) &&
                            git_resolve_exactly(context->pool, claim->common, S_IFDIR, &common)
                        ? confirm(git, claim)
                        : 0;
    if (confirmed == 0)
        context_warn(context,
                     "the workspace names %s as its repository, which does not name it back; if "
                     "that is right, add --write %s",
                     claim->common, claim->common);
    if (confirmed <= 0)
        return confirmed;
    bool writable = view_is_writable(view, view->workspace);
    view_add_bind(context, &common, BIND_GIT, writable);
    if (writable)
        list_add(context->pool, view->prerun.roots, common.path);
    let_search_read(context, claim);
    return 1;
}

bool git_handle_outer_repository(struct git *git, struct helper *helper,
                                 const struct git_record *claim)
{
    const char *workspace = git->context->view.workspace;
    if (!git->may_claim_outer || !path_within(workspace, claim->path))
        return false;
    git->may_claim_outer = false;
    int result = streq(claim->path, workspace) ? bind_outer_repository(git, claim)
                                               : use_enclosing_repository(git, claim);
    return result >= 0 && git_helper_reply(helper, (struct git_reply){(uint32_t)result, NULL}, -1);
}
