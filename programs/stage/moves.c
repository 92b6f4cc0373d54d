/* A file has moved to one that is held back if half of its text is there, and no longer at its own
 * path. That is how git tells a rename. */
#include <fcntl.h>
#include <stdlib.h>

#include "common/path.h"
#include "programs/stage/review.h"
#include "programs/stage/saver.h"

enum {
    MAX_HELD_BYTES = 64 * 1024 * 1024, /* of the held files, so much is compared by lines */
    MAX_LINE_BYTES = 256,
};

struct line {
    uint64_t hash;
    const struct change *change;
};

typedef LIST(struct line) line_list;

struct held_files {
    line_list lines; /* and for each file, one more that stands for its size and time */
    size_t bytes;
    /* Those that the overlay saw come from another name. */
    LIST(const struct change *) renamed;
};

/* FNV-1a. A collision only holds a deletion back. */
static uint64_t hash_of(const void *bytes, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* mv keeps a file's time and size, even when it has to copy. */
static uint64_t hash_of_stamp(struct stamp stamp)
{
    return hash_of(&stamp.size, sizeof stamp.size) ^ stamp.modified;
}

/* Hashes the line at *AT, without its end, and moves on to the next. */
static uint64_t take_line(const struct buf *text, size_t *at)
{
    size_t start = *at;
    while (*at < text->length && *at - start < MAX_LINE_BYTES && text->data[*at] != '\n')
        (*at)++;
    uint64_t hash = hash_of(text->data + start, *at - start);
    *at += *at < text->length && text->data[*at] == '\n';
    return hash;
}

static void add_lines(struct pool *pool, line_list *lines, const struct buf *text,
                      const struct change *change)
{
    for (size_t at = 0; at < text->length;)
        list_add(pool, *lines, {take_line(text, &at), change});
}

static int by_hash(const void *left, const void *right)
{
    uint64_t first = ((const struct line *)left)->hash;
    uint64_t second = ((const struct line *)right)->hash;
    return (first > second) - (first < second);
}

static void sort_lines(line_list *lines)
{
    if (lines->count > 1)
        qsort(lines->items, lines->count, sizeof *lines->items, by_hash);
}

static const struct line *find_line(const line_list *lines, uint64_t hash)
{
    if (lines->count == 0)
        return NULL;
    return bsearch(&(struct line){.hash = hash}, lines->items, lines->count, sizeof *lines->items,
                   by_hash);
}

static void add_held(struct pool *pool, const struct stage *stage, const struct change *change,
                     struct held_files *held)
{
    SCOPED_PLACE staged = PLACE_UNSET;
    SCOPED(buf_free) struct buf text = {0};
    struct stat status;
    if (change_open_staged(stage, change, &staged) < 0 || place_stat(staged, &status) < 0 ||
        status.st_size == 0)
        return;
    list_add(pool, held->lines, {hash_of_stamp(stamp_of(&status)), change});
    if (change->was_renamed)
        list_add(pool, held->renamed, change);
    if (place_read(staged, MAX_HELD_BYTES - held->bytes, &text) < 0)
        return;
    held->bytes += text.length;
    add_lines(pool, &held->lines, &text, change);
}

/* The held file to which the host's version of CHANGE has gone, or NULL. */
static const struct change *find_destination(const struct stage *stage, const struct change *change,
                                             const struct held_files *held)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf staged = {0};
    const struct line *found = find_line(&held->lines, hash_of_stamp(change->before));
    if (found || host_read(change->path, 2 * held->bytes, &text) < 0)
        return found ? found->change : NULL;
    line_list kept = {0};
    if (S_ISREG(change->staged) &&
        change_read_staged(stage, change, BASE_MAX_FILE_BYTES, &staged) == 0)
        add_lines(&pool, &kept, &staged, change);
    sort_lines(&kept);
    size_t moved = 0;
    for (size_t at = 0, start = 0; at < text.length; start = at) {
        uint64_t hash = take_line(&text, &at);
        const struct line *line = find_line(&kept, hash) ? NULL : find_line(&held->lines, hash);
        moved += line ? at - start : 0;
        found = line && (!found || at - start > 1) ? line : found;
    }
    return found && 2 * moved >= text.length ? found->change : NULL;
}

/* A path that the user has named is meant to land. */
static bool loses_content(const struct review *review, const struct change *change)
{
    return S_ISREG(change->before.mode) && change->before.size > 0 && change_is_open(change) &&
           !strings_contain(&review->options.selection.paths, change->path) &&
           !stage_is_home(review->stage, change->tree) && !strstr(change->path, "/.git/");
}

static void hold_with(const struct review *review, struct change *change,
                      const struct change *destination, const char *how)
{
    if (destination->hold <= change->hold)
        return;
    change->hold = destination->hold;
    change->why_held = pool_format(review->pool, "it %s moved to %.200s", how,
                                   stage_show(review->stage, destination->path));
}

void hold_moves_whole(struct review *review)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct held_files held = {0};
    list_each(change, review->changes) {
        if ((change->hold == HOLD_PROTECTED || change->hold == HOLD_BARRED) &&
            S_ISREG(change->staged))
            add_held(&pool, review->stage, change, &held);
    }
    if (held.lines.count == 0)
        return;
    sort_lines(&held.lines);
    list_each(change, review->changes) {
        const struct change *destination =
            loses_content(review, change) ? find_destination(review->stage, change, &held) : NULL;
        if (!destination)
            continue;
        hold_with(review, change, destination, "seems to have");
        list_each(renamed, held.renamed)
            *renamed = *renamed == destination ? NULL : *renamed;
    }
    /* One that was renamed and then rewritten could have been any of those that were deleted. */
    const struct change *unexplained = NULL;
    list_each(renamed, held.renamed) {
        if (*renamed && (!unexplained || (*renamed)->hold > unexplained->hold))
            unexplained = *renamed;
    }
    list_each(change, review->changes) {
        if (unexplained && loses_content(review, change) && !change_has_content(change))
            hold_with(review, change, unexplained, "may have");
    }
}
