/* Makes git inside behave as it does outside: it knows the user's name, ignores what the user
 * ignores, and passes over the masks. */
#include <fnmatch.h>
#include <stdlib.h>

#include "common/path.h"
#include "common/text.h"
#include "programs/git/prerun.h"

/* What the last matching line in DIR/.gitignore says: 1 to track, 0 to ignore, or -1. */
static int ignore_answer(struct prerun_scan *scan, const char *dir, const char *path)
{
    SCOPED(buf_free) struct buf text = {0};
    struct pool *pool = scan->pool;
    (void)git_read(&scan->opener, path_join(pool, dir, ".gitignore"), GIT_CONFIG_MAX_BYTES, &text);
    strings lines = text_split(pool, buf_text(&text), "\r\n");
    int answer = -1;
    list_each(line, lines) {
        const char *pattern = *line + (**line == '!');
        pattern += starts_with(pattern, "**/") && !strchr(pattern + 3, '/') ? 3 : 0;
        const char *subject = strchr(pattern, '/') ? path_beneath(path, dir) : path_name(path);
        if (fnmatch(pattern + (*pattern == '/'), subject,
                    strstr(pattern, "**") ? 0 : FNM_PATHNAME) == 0)
            answer = **line == '!';
    }
    return answer;
}

/* A .gitignore outranks every ignore list that astbox can add to, and the nearest one decides. */
static bool is_unignored(struct prerun_scan *scan, const char *top, const char *path)
{
    int answer = -1;
    for (const char *dir = path; answer < 0 && !streq(dir, top);) {
        dir = path_parent(scan->pool, dir);
        answer = ignore_answer(scan, dir, path);
    }
    return answer == 1;
}

static void read_index_for(struct prerun_scan *scan, struct checkout *checkout,
                           const char *relative)
{
    enum {
        MAX_SKIMS = 12 /* after which one reading is cheaper */
    };
    const char *file = path_join(scan->pool, checkout->repository.gitdir, "index");
    if (checkout->index_is_read ||
        (checkout->index_skims++ < MAX_SKIMS &&
         git_index_rules_out(&scan->opener, file, checkout->hash_size, relative)))
        return;
    checkout->index = git_index_read(scan->pool, &scan->opener, file, checkout->hash_size);
    checkout->index_is_read = true;
}

static int by_worktree(const void *left, const void *right)
{
    return strcmp(((const struct checkout *)left)->repository.worktree,
                  ((const struct checkout *)right)->repository.worktree);
}

static int by_common(const void *left, const void *right)
{
    return strcmp(((const struct checkout *)left)->repository.common,
                  ((const struct checkout *)right)->repository.common);
}

static void sort_checkouts(struct prerun_scan *scan, int (*compare)(const void *, const void *))
{
    if (scan->checkouts.count > 0)
        qsort(scan->checkouts.items, scan->checkouts.count, sizeof(struct checkout), compare);
}

/* The innermost. The checkouts must be sorted by_worktree. */
static struct checkout *checkout_holding(struct prerun_scan *scan, const char *path)
{
    struct checkout *found = NULL;
    while (!found && scan->checkouts.count > 0 && !streq(path, "/")) {
        path = path_parent(scan->pool, path);
        found = bsearch(&(struct checkout){.repository.worktree = path}, scan->checkouts.items,
                        scan->checkouts.count, sizeof(struct checkout), by_worktree);
    }
    return found;
}

/* Git never adds an ignored mask. But if it tracks the file beneath, it would commit the mask
 * as a change, while it leaves alone a file that it cannot read. Returns whether MASK must be
 * unreadable. */
static bool keep_out_of_commits(struct prerun_scan *scan, const struct git_mask *mask,
                                struct buf *attributes)
{
    struct outbox *outbox = &scan->outbox;
    struct checkout *checkout = checkout_holding(scan, mask->path);
    if (!checkout && path_within(mask->path, scan->request.workspace))
        list_add(scan->pool, scan->excluded_after_init,
                 git_pattern_for(scan->pool, path_beneath(mask->path, scan->request.workspace)));
    if (!checkout || path_within(mask->path, checkout->repository.common))
        return false;
    const char *relative = path_beneath(mask->path, checkout->repository.worktree);
    read_index_for(scan, checkout, relative);
    bool is_tracked = git_index_find(&checkout->index, relative);
    if (mask->is_secret)
        buf_add(attributes, git_mask_attribute(scan->pool, relative));
    if (is_tracked && mask->is_committed_text) {
        outbox_warn(outbox, "%s has changes that look secret, so it is shown as it was committed",
                    mask->path);
        return false;
    }
    list_add(scan->pool, checkout->excluded, git_pattern_for(scan->pool, relative));
    bool hides_tracked = is_tracked || git_index_has_beneath(&checkout->index, relative);
    if (hides_tracked && mask->is_hidden)
        outbox_warn(outbox, "%s is hidden, but git tracks it, so it is in the history", mask->path);
    else if (is_tracked)
        outbox_warn(outbox,
                    "%s is in git's index, but looks secret and is not committed, so it is masked; "
                    "if it is source, commit it outside the sandbox",
                    mask->path);
    if (hides_tracked || !mask->is_regular)
        return hides_tracked;
    outbox_add(outbox, (struct git_record){RECORD_UNTRACKED, .number = mask->number});
    if (!is_unignored(scan, checkout->repository.worktree, mask->path))
        return false;
    outbox_warn(outbox,
                "%s is masked, but a .gitignore asks git to add it, so 'git add' will fail on "
                "it; ignore it there",
                mask->path);
    return true;
}

static void add_lines(struct buf *out, const strings *lines)
{
    list_each(line, *lines)
        buf_format(out, "\n%s\n", *line);
}

/* Returns false if the repository has no exclude file to mask. Its content goes inside, so no link
 * is followed to it. */
static bool mask_exclude_file(struct prerun_scan *scan, const char *common, const struct buf *lines)
{
    const char *path = path_join(scan->pool, common, "info/exclude");
    struct resolved file;
    SCOPED(buf_free) struct buf text = {0};
    if (!resolve_existing(scan->pool, path, &file) || file.links.count > 0 ||
        git_read(&scan->opener, path, GIT_CONFIG_MAX_BYTES, &text) < 0 ||
        strlen(buf_text(&text)) != text.length)
        return false;
    buf_add(&text, buf_text(lines));
    outbox_add(&scan->outbox,
               (struct git_record){RECORD_EXCLUDE, .path = path, .content = buf_text(&text)});
    return true;
}

/* Linked worktrees share one exclude file. What has no place in one is added to IGNORES. */
static void exclude_masks(struct prerun_scan *scan, struct buf *ignores)
{
    SCOPED(buf_free) struct buf lines = {0};
    add_lines(ignores, &scan->excluded_after_init);
    sort_checkouts(scan, by_common);
    list_each(checkout, scan->checkouts) {
        add_lines(&lines, &checkout->excluded);
        bool is_last = checkout + 1 == scan->checkouts.items + scan->checkouts.count;
        if (lines.length == 0 || (!is_last && by_common(checkout, checkout + 1) == 0))
            continue;
        if (!mask_exclude_file(scan, checkout->repository.common, &lines))
            buf_add(ignores, buf_text(&lines));
        buf_resize(&lines, 0);
    }
}

static void add_home_file(struct prerun_scan *scan, enum git_home_file which,
                          const struct buf *content)
{
    if (content->length > 0)
        outbox_add(&scan->outbox,
                   (struct git_record){RECORD_HOME_FILE, which, .content = content->data});
}

void generate_git_files(struct prerun_scan *scan, const struct git_step *step)
{
    SCOPED(buf_free) struct buf attributes = {0};
    if (scan->request.carries_tools)
        prerun_read_user_attributes(scan, &attributes);
    if (attributes.length > 0) { /* it may hold a NUL, or lack its last newline */
        buf_resize(&attributes, strlen(attributes.data));
        buf_add_char(&attributes, '\n');
    }
    /* The supervisor appends to this file during the run, so it must exist. */
    if (step->is_monitored && scan->checkouts.count > 0)
        buf_add(&attributes, "# The files that astbox masks\n");
    sort_checkouts(scan, by_worktree);
    list_each(mask, step->masks) {
        if (keep_out_of_commits(scan, mask, &attributes))
            outbox_add(&scan->outbox,
                       (struct git_record){RECORD_UNREADABLE, .number = mask->number});
    }
    add_home_file(scan, HOME_FILE_ATTRIBUTES, &attributes);

    SCOPED(buf_free) struct buf ignores = {0};
    prerun_read_user_ignores(scan, &ignores);
    exclude_masks(scan, &ignores);
    add_home_file(scan, HOME_FILE_IGNORE, &ignores);

    /* The repository's own are copied too, as it may include them from a file that is not shown. */
    SCOPED(buf_free) struct buf config = {0};
    buf_add(&config, buf_text(&scan->user_personal));
    buf_add(&config, buf_text(&scan->own_personal));
    personal_write_certificates(scan, &config);
    /* The end of the run would kill it in the background, and its lock would stay. */
    buf_add(&config, "[maintenance]\n\tautoDetach = false\n[gc]\n\tautoDetach = false\n");
    if (attributes.length > 0)
        buf_add(&config, GIT_MASK_FILTER);
    add_home_file(scan, HOME_FILE_CONFIG, &config);
}
