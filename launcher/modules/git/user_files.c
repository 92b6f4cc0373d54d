/* Makes git inside behave as it does outside: it knows the user's name, ignores what the user
 * ignores, and passes over the masks. */
#include <fcntl.h>
#include <fnmatch.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/git/mask_filter.h"
#include "launcher/modules/git/state.h"

/* The verdict of the last line in DIR/.gitignore to match: 1 to track, 0 to ignore, or -1. */
static int ignore_verdict(struct pool *pool, const char *dir, const char *path)
{
    SCOPED(buf_free) struct buf text = {0};
    (void)file_read(AT_FDCWD, path_join(pool, dir, ".gitignore"), GIT_CONFIG_MAX_BYTES, &text);
    strings lines = text_split(pool, buf_text(&text), "\r\n");
    int verdict = -1;
    list_each(line, lines) {
        const char *pattern = *line + (**line == '!');
        pattern += starts_with(pattern, "**/") && !strchr(pattern + 3, '/') ? 3 : 0;
        const char *subject = strchr(pattern, '/') ? path_beneath(path, dir) : path_name(path);
        if (fnmatch(pattern + (*pattern == '/'), subject,
                    strstr(pattern, "**") ? 0 : FNM_PATHNAME) == 0)
            verdict = **line == '!';
    }
    return verdict;
}

/* A .gitignore outranks every list that can be added to, and the nearest one decides. */
static bool is_unignored(struct pool *pool, const char *top, const char *path)
{
    int verdict = -1;
    for (const char *dir = path; verdict < 0 && !streq(dir, top);) {
        dir = path_parent(pool, dir);
        verdict = ignore_verdict(pool, dir, path);
    }
    return verdict == 1;
}

/* An ignored mask is never added. But if git tracks what it covers, it would commit an empty mask
 * as a change; one that cannot be read, it leaves alone. */
static void keep_out_of_commits(struct git *git, struct mask *mask, struct buf *attributes)
{
    if (mask->role >= MASK_RESOLVER || !view_is_writable(git->view, mask->path))
        return;
    struct checkout *checkout = checkout_holding(git, mask->path);
    if (!checkout || path_within(mask->path, checkout->repository.common))
        return;
    const char *relative = path_beneath(mask->path, checkout->repository.worktree);
    bool tracked = git_index_find(&checkout->index, relative);
    if (mask->role == MASK_SECRET)
        buf_add(attributes, git_mask_attribute(git->scratch, relative));
    if (tracked && mask->is_committed_text) {
        context_warn(git->context,
                     "%s has changes that look secret, so it is shown as it was committed",
                     mask->path);
        return;
    }
    list_add(git->scratch, checkout->excluded, git_pattern_for(git->scratch, relative));
    mask->unreadable = tracked || git_index_has_beneath(&checkout->index, relative);
    if (mask->unreadable && mask->role == MASK_HIDDEN)
        context_warn(git->context, "%s is hidden, but git tracks it, so it is in the history",
                     mask->path);
    else if (tracked)
        context_warn(
            git->context,
            "%s is in git's index, but looks secret and is not committed, so it is masked; "
            "if it is source, commit it outside the sandbox",
            mask->path);
    if (mask->unreadable || !S_ISREG(mask->status.st_mode))
        return;
    list_add(git->pool, git->untracked,
             (struct untracked_mask){mask->path, relative, checkout->repository.gitdir,
                                     checkout->hash_size});
    mask->unreadable = is_unignored(git->scratch, checkout->repository.worktree, mask->path);
    if (mask->unreadable)
        context_warn(git->context,
                     "%s is masked, but a .gitignore asks git to add it, so 'git add' will fail on "
                     "it; ignore it there",
                     mask->path);
}

static void add_lines(struct buf *out, const strings *lines)
{
    list_each(line, *lines)
        buf_format(out, "\n%s\n", *line);
}

/* Returns false if the checkout has no exclude file to cover. Its content goes inside, so no link
 * is followed to it. */
static bool mask_exclude_file(struct git *git, const struct checkout *checkout)
{
    struct resolved file = {.path =
                                path_join(git->pool, checkout->repository.common, "info/exclude")};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, file.path, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &file.status) < 0 || !S_ISREG(file.status.st_mode) ||
        fd_read_all(fd, GIT_CONFIG_MAX_BYTES, &text) < 0 || strlen(buf_text(&text)) != text.length)
        return false;
    /* Linked worktrees share one. */
    list_each(other, git->checkouts) {
        if (streq(other->repository.common, checkout->repository.common))
            add_lines(&text, &other->excluded);
    }
    view_add_mask(git->context, &file, MASK_GIT_EXCLUDE, pool_copy(git->pool, buf_text(&text)));
    return true;
}

static void add_generated(struct git *git, const char *name, const struct buf *content)
{
    struct view *view = git->view;
    if (content->length > 0)
        list_add(git->pool, view->generated_files,
                 (struct generated){path_join(git->pool, view->home, name),
                                    pool_copy(git->pool, content->data), "for git"});
}

static void read_user_ignores(struct git *git, struct buf *ignores)
{
    const struct host *host = git->host;
    const char *path = git_config_get(&git->user_settings, "core.excludesfile");
    struct error ignored;
    struct resolved file;
    if (host_expand(git->scratch, host, path ? NULL : host->config_home, path ? path : "git/ignore",
                    &path, &ignored) == 0 &&
        resolve_existing(git->scratch, path, &file) && !view_untrusted_link(git->view, &file))
        (void)file_read(AT_FDCWD, file.path, GIT_CONFIG_MAX_BYTES, ignores);
}

/* An alias for a shell command stays outside: it may hold a secret that does not look like one. */
static void write_personal(struct buf *out, const git_settings *settings)
{
    list_each(setting, *settings) {
        bool is_script = setting->value && setting->value[0] == '!';
        if (text_matches(setting->key, policy_git_personal_keys) && !is_script &&
            !git_setting_is_secret(setting))
            git_config_write(out, setting);
    }
}

void plan_git_files(struct git *git)
{
    SCOPED(buf_free) struct buf attributes = {0};
    if (secrets_search(git->context)->is_monitored && git->known.count > 0)
        buf_add(&attributes, "# The files that astbox masks\n"); /* which it may add to */
    list_each(mask, git->view->masks)
        keep_out_of_commits(git, mask, &attributes);
    add_generated(git, GIT_MASK_ATTRIBUTES_FILE, &attributes);

    SCOPED(buf_free) struct buf ignores = {0};
    read_user_ignores(git, &ignores);
    list_each(checkout, git->checkouts) {
        if (checkout->excluded.count > 0 && !mask_exclude_file(git, checkout))
            add_lines(&ignores, &checkout->excluded);
    }
    add_generated(git, ".config/git/ignore", &ignores);

    /* The repository's own are copied too, as it may include them from a file that is not shown. */
    SCOPED(buf_free) struct buf config = {0};
    write_personal(&config, &git->user_settings);
    write_personal(&config, &git->own_settings);
    if (attributes.length > 0)
        buf_add(&config, GIT_MASK_FILTER);
    add_generated(git, ".gitconfig", &config);
    plan_git_copies(git);
}
