/* The pre-run scan can read only the workspace and the grants, yet git's files may point anywhere.
 * It may have been taken over by one of them, and what it sends can end up inside the sandbox. So
 * it is never handed an arbitrary file, and its word is never enough for a bind mount. */
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/modules/git/state.h"

enum {
    MAX_ALTERNATES_DEPTH = 5, /* as in git */
    MAX_ALTERNATES = 64,      /* in one file */
};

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

bool git_handle_home_of(struct helper *helper, const struct git_record *request)
{
    if (!request->text)
        return false;
    const struct passwd *account =
        strlen(request->text) < LOGIN_NAME_MAX ? getpwnam(request->text) : NULL;
    const char *home = account && account->pw_dir[0] == '/' ? account->pw_dir : NULL;
    return git_helper_reply(helper, (struct git_reply){0, home}, -1);
}

enum confirmation {
    CONFIRMED_NOTHING,
    CONFIRMED_LOCATION,   /* the .git above the workspace does lead there */
    CONFIRMED_MEMBERSHIP, /* and the repository counts the workspace as a part of it */
};

static bool note_confirmation(void *confirmed, struct helper *helper,
                              const struct git_record *record)
{
    (void)helper;
    *(int *)confirmed = record->number ? CONFIRMED_MEMBERSHIP : CONFIRMED_LOCATION;
    return record->kind == RECORD_CHECKOUT;
}

/* Asks a fresh helper, which reads only the repository's own files. Returns an enum confirmation,
 * or -1. INDEX is as in the request. */
static int confirm(struct git *git, const struct git_record *claim, int index)
{
    struct context *context = git->context;
    struct pool *scratch = &context->scratch;
    struct git_confirm_request request = {context->view.workspace, claim, index};
    struct helper_request helper = {"astbox-confirm", CONFINE_READ,   .main = git_confirm_main,
                                    .data = &request, .keep = &index, .keep_count = 1};
    list_add(scratch, helper.access.readable, claim->gitdir);
    list_add(scratch, helper.access.readable, claim->common);
    if (!streq(claim->path, request.workspace))
        list_add(scratch, helper.access.readable, path_join(scratch, claim->path, ".git"));
    int confirmed = CONFIRMED_NOTHING;
    if (git_helper_run(helper, (struct record_handler){note_confirmation, .data = &confirmed},
                       &git->failure) < 0)
        return -1;
    return confirmed;
}

/* Git's own error would not say what to do, so this goes to the terminal as well as the report. */
static void advise(struct context *context, const char *advice)
{
    if (context->command)
        context_say(context, "%s", advice);
    context_warn(context, "%s", advice);
}

/* The search for secrets asks git there whether a file is committed. */
static void let_search_read(struct context *context, const struct git_record *claim)
{
    secrets_add_gitdir(context, pool_copy(context->pool, claim->gitdir));
    secrets_add_gitdir(context, pool_copy(context->pool, claim->common));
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

/* The history of a home is its owner's private files. */
static bool holds_home(const struct view *view, const char *checkout)
{
    return path_within(view->home, checkout);
}

/* Without the rules from above the workspace, git would list what it ignores outside. */
static void show_inherited_rules(struct context *context, const char *top)
{
    static const char *const names[] = {".gitattributes", ".gitignore"};
    for (const char *dir = context->view.workspace; !streq(dir, top);) {
        dir = path_parent(&context->scratch, dir);
        array_each(name, names) {
            struct resolved file;
            if (git_resolve_exactly(context->pool, path_join(&context->scratch, dir, *name),
                                    S_IFREG, &file) &&
                !view_bind_at(&context->view, file.path))
                view_add_bind(context, &file, BIND_GIT, false);
        }
    }
}

/* Otherwise git would list the files beside the workspace as deleted. It does so again once the
 * host replaces the index, as the mask goes with it. */
static void mask_index(struct context *context, const char *gitdir, int copy)
{
    struct resolved file;
    SCOPED(buf_free) struct buf bytes = {0};
    if (copy < 0 || lseek(copy, 0, SEEK_SET) < 0 ||
        fd_read_all(copy, GIT_INDEX_MAX_BYTES, &bytes) < 0 || bytes.length == 0 ||
        !git_resolve_exactly(context->pool, path_join(&context->scratch, gitdir, "index"), S_IFREG,
                             &file))
        return;
    char *content = memcpy(pool_alloc(context->pool, bytes.length + 1), bytes.data, bytes.length);
    view_add_mask(context, &file, MASK_GIT_INDEX, content)->length = bytes.length;
}

/* Read-only, since git would commit the files beside the workspace as deleted. */
static bool show_enclosing_repository(struct context *context, const struct git_record *claim)
{
    struct view *view = &context->view;
    struct resolved common;
    struct resolved dot_git;
    if (holds_home(view, claim->path) || path_within_any(claim->common, &view->hidden) ||
        !has_gits_layout(context, claim) ||
        !git_resolve_exactly(context->pool, claim->common, S_IFDIR, &common) ||
        !resolve_existing(context->pool, path_join(context->pool, claim->path, ".git"), &dot_git))
        return false;
    view_add_bind(context, &common, BIND_GIT, false);
    if (!streq(dot_git.path, common.path) || dot_git.links.count > 0)
        view_add_bind(context, &dot_git, BIND_GIT, false);
    show_inherited_rules(context, claim->path);
    /* The workspace is a mount of its own, at which git would stop looking. */
    list_add(context->pool, view->set_variables, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
    return true;
}

/* The workspace is a subdirectory of the checkout. Returns 1 if the repository is now shown. */
static int use_enclosing_repository(struct git *git, const struct git_record *claim)
{
    struct context *context = git->context;
    SCOPED_FD index = spec_can_mount(&context->spec) ? memfd_create("index", MFD_CLOEXEC) : -1;
    int confirmed = confirm(git, claim, index);
    if (confirmed < 0)
        return -1;
    if (confirmed != CONFIRMED_NOTHING)
        let_search_read(context, claim);
    if (view_bind_at(&context->view, claim->gitdir))
        return 0;
    if (confirmed != CONFIRMED_MEMBERSHIP || !show_enclosing_repository(context, claim)) {
        context_warn(context,
                     "the workspace is part of a repository that is not shown; to use git, add "
                     "--workspace %s",
                     claim->path);
        return 0;
    }
    mask_index(context, claim->gitdir, index);
    advise(context, pool_format(&context->scratch,
                                "the workspace is part of a repository that git can read but not "
                                "change; to commit, add --workspace %s",
                                claim->path));
    return 1;
}

/* The workspace's .git is a file or a link, as in a linked worktree or a submodule. Only the word
 * of the outer repository counts, since a workload may have written the .git file. Returns 1 if
 * that repository is now shown. */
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
                        ? confirm(git, claim, -1)
                        : 0;
    if (confirmed == 0)
        advise(
            context,
            pool_format(&context->scratch,
                        "the workspace names %s as its repository, which does not name it back; if "
                        "that is right, add --write %s",
                        claim->common, claim->common));
    if (confirmed <= 0)
        return confirmed;
    bool writable = view_is_writable(view, view->workspace);
    view_add_bind(context, &common, BIND_GIT, writable);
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

static bool collect_alternate(void *data, struct helper *helper, const struct git_record *record)
{
    (void)helper;
    struct buf *lines = data;
    if (record->kind != RECORD_ALTERNATES || !record->text)
        return false;
    buf_format(lines, "%s\n", record->text);
    return true;
}

/* Nothing but the objects of a repository is shown in this way. */
static bool is_object_store(struct context *context, const struct resolved *place)
{
    struct pool *scratch = &context->scratch;
    const struct view *view = &context->view;
    const char *gitdir = path_parent(scratch, place->path);
    struct stat status;
    return S_ISDIR(place->status.st_mode) && ends_with(place->path, "/objects") &&
           checked_lstat(path_join(scratch, gitdir, "HEAD"), &status) == 0 &&
           !(ends_with(gitdir, "/.git") && holds_home(view, path_parent(scratch, gitdir))) &&
           !view_untrusted_link(view, place) && !path_within_any(place->path, &view->hidden);
}

/* Shows the stores that OBJECTS borrows from, by the word of a fresh helper. */
static int show_alternates(struct git *git, const char *objects, int depth)
{
    struct context *context = git->context;
    struct pool *scratch = &context->scratch;
    const char *file = path_join(scratch, objects, "info/alternates");
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, file, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || depth > MAX_ALTERNATES_DEPTH || fstat(fd, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return 0;
    SCOPED(buf_free) struct buf text = {0};
    struct helper_request reader = {
        "astbox-objects", CONFINE_DESCRIPTORS, .main = git_alternates_main,
        .data = &fd,      .keep = &fd,         .keep_count = 1};
    if (git_helper_run(reader, (struct record_handler){collect_alternate, .data = &text},
                       &git->failure) < 0)
        return -1;
    strings lines = text_split(scratch, buf_text(&text), "\n");
    for (size_t i = 0; i < lines.count && i < MAX_ALTERNATES; i++) {
        struct resolved store;
        if (!resolve_existing(context->pool, path_join(scratch, objects, lines.items[i]), &store) ||
            view_bind_at(&context->view, store.path))
            continue;
        if (!is_object_store(context, &store)) {
            advise(context,
                   pool_format(&context->scratch,
                               "%s names %s, which is not shown; if that is right, add --read %s",
                               file, store.path, store.path));
            continue;
        }
        view_add_bind(context, &store, BIND_GIT, false);
        secrets_add_gitdir(context, store.path);
        if (show_alternates(git, store.path, depth + 1) < 0)
            return -1;
    }
    return 0;
}

bool git_handle_alternates(struct git *git, const struct git_record *record)
{
    return !view_bind_at(&git->context->view, record->path) ||
           show_alternates(git, record->path, 0) == 0;
}
