/* Merges a file that both sides changed. Git does it, and only on a base that is known to be right.
 */
#include <fcntl.h>

#include "common/path.h"
#include "programs/stage/review.h"
#include "programs/stage/saver.h"

enum {
    MERGE_FILE_MAX_CONFLICTS = 127 /* git's exit status counts them, up to this */
};

static bool load_clean(struct review *review, const struct git_repository *checkout,
                       const char *path)
{
    ino_t identity = base_identity(review->stage, BASE_TRACKED, path);
    if (identity == review->clean_identity)
        return identity != 0;
    SCOPED(base_free) struct base base = {0};
    if (base_read(review->stage, BASE_TRACKED, path, &base) < 0 || base.content.length == 0)
        return false;
    const char *next = base.content.data;
    const char *end = next + base.content.length;
    review->clean_identity = 0;
    review->dirty = (strings){0};
    for (; next < end && *next; next += strlen(next) + 1)
        list_add(review->pool, review->dirty, pool_copy(review->pool, next));
    strings_sort(&review->dirty);
    if (next++ >= end)
        return false;
    struct scratch *scratch = &review->scratch;
    struct buf index = {(char *)next, .length = (size_t)(end - next)};
    if (!scratch_put_index(scratch, checkout, &review->changes, &index))
        return false;
    review->clean = git_index_read(review->pool, NULL,
                                   path_join(review->pool, scratch->repository.gitdir, "index"),
                                   scratch->hash_size);
    review->clean_identity = identity;
    return true;
}

/* Where a filter or a change of line ends made the file from its object, their sizes differ. */
static bool read_tracked(struct review *review, const struct change *change, struct base *base)
{
    const struct git_repository *checkout = checkouts_holding(&review->checkouts, change->path);
    if (!checkout || !load_clean(review, checkout, change->path))
        return false;
    const char *name = path_beneath(change->path, checkout->worktree);
    const struct git_entry *entry = git_index_find(&review->clean, name);
    SCOPED(blob_free) struct blob blob = {0};
    if (!entry || strings_sorted_contain(&review->dirty, name) ||
        scratch_read_blob(&review->scratch, ":0", name, &blob) != LOOKUP_FOUND ||
        blob.content.length != entry->size)
        return false;
    buf_add_n(&base->content, buf_text(&blob.content), blob.content.length);
    return true;
}

bool review_read_base(struct review *review, const struct change *change, struct base *base)
{
    if (base_read(review->stage, BASE_FILE, change->path, base) == 0)
        return true;
    if (change->progress != PROGRESS_PENDING)
        return read_tracked(review, change, base);
    base->mode = (mode_t)change->reviewed.mode;
    return host_read(change->path, GIT_INDEX_MAX_BYTES, &base->content) == 0;
}

struct sides {
    bool has_base;
    struct base base;
    struct buf host;
    struct buf staged;
};

static void sides_free(struct sides *sides)
{
    base_free(&sides->base);
    buf_free(&sides->host);
    buf_free(&sides->staged);
}

/* Each bit is the run's if the run changed it, and otherwise the host's. A base from git has no
 * mode, so the one that the host had when the stage was sealed stands in. */
static mode_t merge_modes(const struct change *change, const struct sides *sides)
{
    mode_t base = sides->base.mode ? sides->base.mode : (mode_t)change->before.mode;
    mode_t changed = (base ^ change->after) & STAGE_MODE_BITS;
    return S_IFREG | (change->after & changed) |
           (change->reviewed.mode & STAGE_MODE_BITS & ~changed);
}

/* Returns how many conflicts OUT has markers for, or -1. With no base, all that differs is one. */
static int merge_text(struct scratch *scratch, const struct sides *sides, struct buf *out)
{
    static const char *const words[] = {"merge-file", "-p", "host", "base", "staged", NULL};
    if (!content_is_text(&sides->host) || !content_is_text(&sides->staged) ||
        !content_is_text(&sides->base.content) || !scratch_put(scratch, "host", &sides->host) ||
        !scratch_put(scratch, "base", &sides->base.content) ||
        !scratch_put(scratch, "staged", &sides->staged))
        return -1;
    int status = scratch_git(scratch, words, NULL, out);
    bool has_failed = status >= MERGE_FILE_MAX_CONFLICTS && out->length == 0;
    if (status < 0 || status > MERGE_FILE_MAX_CONFLICTS || has_failed)
        return -1;
    return status == 0 && !sides->has_base ? -1 : status;
}

/* Of git's own files, only those in info/ are text that people edit. */
static bool can_merge_by_lines(const struct review *review, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *dot_git = strstr(path, "/.git/");
    return (!dot_git && !path_within_any(path, &review->stage->gitdirs)) ||
           (ends_with(path_parent(&pool, path), "/info") &&
            !strstr(dot_git ? dot_git : path, "/refs/"));
}

/* Both sides are regular files. A conflict in text is left with markers in `merged`. */
static void merge_contents(struct review *review, struct change *change, const struct sides *sides)
{
    SCOPED(buf_free) struct buf text = {0};
    mode_t mode = merge_modes(change, sides);
    if (sides->has_base && (contents_match(&sides->staged, &sides->base.content) ||
                            contents_match(&sides->staged, &sides->host))) {
        review_land_content(review, change, mode, &sides->host);
        return;
    }
    int conflicts =
        can_merge_by_lines(review, change->path) ? merge_text(&review->scratch, sides, &text) : -1;
    if (conflicts == 0) {
        change->note = "merged with the host's edits";
        review_land_content(review, change, mode, &text);
    } else if (conflicts > 0 && review->options.resolution != RESOLVE_OVERWRITE) {
        change->merged = scratch_add_result(&review->scratch, &text);
        change->after = mode;
        if (sides->has_base)
            change->conflict = "the host changed the same lines";
    }
}

static void try_to_merge(struct review *review, struct change *change)
{
    SCOPED(sides_free) struct sides sides = {0};
    sides.has_base = review_read_base(review, change, &sides.base);
    bool has_host = S_ISREG(change->reviewed.mode) &&
                    host_read(change->path, BASE_MAX_FILE_BYTES, &sides.host) == 0;
    bool has_staged =
        S_ISREG(change->after) &&
        change_read_staged(review->stage, change, BASE_MAX_FILE_BYTES, &sides.staged) == 0;
    if (sides.has_base && has_host && contents_match(&sides.host, &sides.base.content)) {
        change->after = S_ISREG(change->after) ? merge_modes(change, &sides) : change->after;
        review_land(review, change);
    } else if (has_host && has_staged) {
        merge_contents(review, change, &sides);
    } else if (sides.has_base && has_staged && !change->reviewed.mode &&
               contents_match(&sides.staged, &sides.base.content)) {
        review_skip(change, "the host deleted it, and the run did not edit it");
    }
}

static void resolve(struct review *review, struct change *change)
{
    bool overwrites = review->options.resolution == RESOLVE_OVERWRITE;
    mode_t host = (mode_t)change->reviewed.mode;
    bool keeps_hosts =
        overwrites ? S_ISDIR(host) && !change->after : host && !change_has_content(change);
    if (keeps_hosts) {
        review_skip(change, "it stays as the host has it");
        return;
    }
    review_land(review, change);
    if (change->merged)
        change->note = "it has conflict markers";
    else if (host && !S_ISDIR(host))
        review_put_aside(review, change, overwrites ? ASIDE_HOST : ASIDE_STAGED);
}

/* In a kept home the last to write wins, as between any two runs that share it. */
void merge_file(struct review *review, struct change *change)
{
    if (stage_is_home(review->stage, change->tree)) {
        review_land(review, change);
        if (change->conflict || change_removes_dir(change) ||
            (S_ISDIR(change->reviewed.mode) && !change->after))
            review_skip(change, NULL);
        return;
    }
    if (!S_ISDIR(change->reviewed.mode) && !S_ISDIR(change->before.mode))
        try_to_merge(review, change);
    if (change->conflict && change->can_be_resolved && !change->hold &&
        review->options.resolution != RESOLVE_NOTHING)
        resolve(review, change);
}
