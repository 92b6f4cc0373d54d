/* Makes git inside behave as it does outside: it knows the user's name, ignores what the user
 * ignores, and passes over the masks. */
#include <fcntl.h>
#include <fnmatch.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/layers/git/mask_filter.h"
#include "launcher/survey/surveyor.h"

/* The verdict of the last line in FOLDER/.gitignore to match: 1 to track, 0 to ignore, or -1. */
static int ignore_verdict(struct pool *pool, const char *folder, const char *path)
{
    SCOPED(buf_free) struct buf text = {0};
    (void)file_read(AT_FDCWD, path_join(pool, folder, ".gitignore"), GIT_CONFIG_MAX_BYTES, &text);
    strings lines = text_split(pool, buf_text(&text), "\r\n");
    int verdict = -1;
    list_each(line, lines) {
        const char *pattern = *line + (**line == '!');
        pattern += starts_with(pattern, "**/") && !strchr(pattern + 3, '/') ? 3 : 0;
        const char *subject = strchr(pattern, '/') ? path_beneath(path, folder) : path_name(path);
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
    for (const char *folder = path; verdict < 0 && !streq(folder, top);) {
        folder = path_parent(pool, folder);
        verdict = ignore_verdict(pool, folder, path);
    }
    return verdict == 1;
}

/* An ignored mask is never added. But if git tracks what it covers, it would commit an empty mask
 * as a change; one that cannot be read, it leaves alone. */
static void keep_out_of_commits(struct surveyor *surveyor, struct cover *cover,
                                struct buf *attributes)
{
    if (cover->role >= COVER_RESOLVER || !is_writable_inside(surveyor->survey, cover->path))
        return;
    struct checkout *checkout = checkout_holding(surveyor, cover->path);
    if (!checkout || path_within(cover->path, checkout->repository.common))
        return;
    const char *relative = path_beneath(cover->path, checkout->repository.worktree);
    bool tracked = git_index_find(&checkout->index, relative);
    if (cover->role == COVER_SECRET)
        buf_add(attributes, git_mask_attribute(surveyor->scratch, relative));
    if (tracked && cover->is_committed_text) {
        add_warning(surveyor, "%s has changes that look secret, so it is shown as it was committed",
                    cover->path);
        return;
    }
    list_add(surveyor->scratch, checkout->excluded, git_pattern_for(surveyor->scratch, relative));
    cover->unreadable = tracked || git_index_has_beneath(&checkout->index, relative);
    if (cover->unreadable && cover->role == COVER_HIDDEN)
        add_warning(surveyor, "%s is hidden, but git tracks it, so it is in the history",
                    cover->path);
    else if (tracked)
        add_warning(surveyor,
                    "%s is in git's index, but looks secret and is not committed, so it is masked; "
                    "if it is source, commit it outside the sandbox",
                    cover->path);
    if (cover->unreadable || !S_ISREG(cover->status.st_mode))
        return;
    list_add(surveyor->pool, surveyor->survey->untracked_masks,
             (struct untracked_mask){cover->path, relative, checkout->repository.gitdir,
                                     checkout->hash_size});
    cover->unreadable = is_unignored(surveyor->scratch, checkout->repository.worktree, cover->path);
    if (cover->unreadable)
        add_warning(surveyor,
                    "%s is masked, but a .gitignore asks git to add it, so 'git add' will fail on "
                    "it; ignore it there",
                    cover->path);
}

static void add_lines(struct buf *out, const strings *lines)
{
    list_each(line, *lines)
        buf_format(out, "\n%s\n", *line);
}

/* Returns false if the checkout has no exclude file to cover. Its content goes inside, so no link
 * is followed to it. */
static bool cover_exclude_file(struct surveyor *surveyor, const struct checkout *checkout)
{
    struct resolved file = {
        .path = path_join(surveyor->pool, checkout->repository.common, "info/exclude")};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, file.path, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &file.status) < 0 || !S_ISREG(file.status.st_mode) ||
        fd_read_all(fd, GIT_CONFIG_MAX_BYTES, &text) < 0 || strlen(buf_text(&text)) != text.length)
        return false;
    /* Linked worktrees share one. */
    list_each(other, surveyor->checkouts) {
        if (streq(other->repository.common, checkout->repository.common))
            add_lines(&text, &other->excluded);
    }
    add_cover(surveyor, &file, COVER_GIT_EXCLUDE, pool_copy(surveyor->pool, buf_text(&text)));
    return true;
}

static void add_seed(struct surveyor *surveyor, const char *name, const struct buf *content)
{
    struct survey *survey = surveyor->survey;
    if (content->length > 0)
        list_add(surveyor->pool, survey->seeds,
                 (struct seed){path_join(surveyor->pool, survey->home, name),
                               pool_copy(surveyor->pool, content->data), "for git"});
}

static void read_user_ignores(struct surveyor *surveyor, struct buf *ignores)
{
    const struct host *host = surveyor->host;
    const char *path = git_config_get(&surveyor->user_settings, "core.excludesfile");
    struct error ignored;
    struct resolved file;
    if (host_expand(surveyor->scratch, host, path ? NULL : host->config_home,
                    path ? path : "git/ignore", &path, &ignored) == 0 &&
        resolve_existing(surveyor->scratch, path, &file) &&
        !untrusted_link(surveyor->survey, &file))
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

void survey_git_view(struct surveyor *surveyor)
{
    SCOPED(buf_free) struct buf attributes = {0};
    if (surveyor->scope.monitor && surveyor->survey->checkouts.count > 0)
        buf_add(&attributes, "# The files that astbox masks\n"); /* which it may add to */
    list_each(cover, surveyor->survey->covers)
        keep_out_of_commits(surveyor, cover, &attributes);
    add_seed(surveyor, GIT_MASK_ATTRIBUTES_FILE, &attributes);

    SCOPED(buf_free) struct buf ignores = {0};
    read_user_ignores(surveyor, &ignores);
    list_each(checkout, surveyor->checkouts) {
        if (checkout->excluded.count > 0 && !cover_exclude_file(surveyor, checkout))
            add_lines(&ignores, &checkout->excluded);
    }
    add_seed(surveyor, ".config/git/ignore", &ignores);

    /* The repository's own are copied too, as it may include them from a file that is not shown. */
    SCOPED(buf_free) struct buf config = {0};
    write_personal(&config, &surveyor->user_settings);
    write_personal(&config, &surveyor->own_settings);
    if (attributes.length > 0)
        buf_add(&config, GIT_MASK_FILTER);
    add_seed(surveyor, ".gitconfig", &config);
    survey_git_copies(surveyor);
}
