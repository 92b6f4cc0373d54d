/* A change is a field of common/stored.h: eight hexadecimal numbers and its path, with a space
 * after each number. The fields are made and read in place, as there can be a million. */
#include "programs/stage/protocol/list.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/stored.h"

#define FORMAT "astbox changes 2"
#define FORMAT_WITHOUT_RENAMES "astbox changes 1"

enum {
    FLAG_CLASHED = 1,
    FLAG_RENAMED = 2,
};

int changes_store(const struct stage *stage, const char *name, const change_list *changes,
                  struct error *err)
{
    SCOPED(buf_free) struct buf bytes = {0};
    buf_add_n(&bytes, FORMAT, sizeof FORMAT);
    list_each(change, *changes) {
        const struct stamp *before = &change->before;
        if (change->is_derived)
            continue;
        buf_format(&bytes,
                   "%zx %x %x %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
                   change->tree, change->staged,
                   (change->clashed ? FLAG_CLASHED : 0) | (change->was_renamed ? FLAG_RENAMED : 0),
                   before->mode, before->inode, before->size, before->modified, before->changed,
                   change->path);
        buf_add_char(&bytes, '\0');
    }
    buf_add_char(&bytes, '\0');
    if (state_replace(stage->fd, name, bytes.data, bytes.length) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);
    return 0;
}

static uint64_t take_number(const char **text)
{
    char *end = NULL;
    uint64_t number = strtoull(*text, &end, 16);
    *text = end + (*end == ' ');
    return number;
}

static bool parse_change(const struct stage *stage, const char *field, struct change *change)
{
    *change = (struct change){.tree = take_number(&field)};
    change->after = change->staged = (mode_t)take_number(&field);
    uint64_t flags = take_number(&field);
    change->clashed = flags & FLAG_CLASHED;
    change->was_renamed = flags & FLAG_RENAMED;
    change->before.mode = take_number(&field);
    change->before.inode = take_number(&field);
    change->before.size = take_number(&field);
    change->before.modified = take_number(&field);
    change->before.changed = take_number(&field);
    change->path = pool_copy(stage->pool, field);
    return change->tree < stage->trees.count && path_is_plain(field) &&
           path_within(field, stage->trees.items[change->tree]);
}

static const char *next_field(const char *field)
{
    return field + strlen(field) + 1;
}

static bool parse(const struct stage *stage, const struct buf *bytes, change_list *changes)
{
    const char *field = buf_text(bytes);
    if (!streq(field, FORMAT) && !streq(field, FORMAT_WITHOUT_RENAMES))
        return false;
    const char *end = bytes->data + bytes->length;
    size_t count = 0;
    for (field = next_field(field); field < end && *field; field = next_field(field))
        count++;
    if (field >= end)
        return false;
    *changes = (change_list){pool_alloc(stage->pool, count * sizeof(struct change)), count};
    field = bytes->data;
    list_each(change, *changes) {
        field = next_field(field);
        if (!parse_change(stage, field, change))
            return false;
    }
    return true;
}

int changes_load(const struct stage *stage, const char *name, change_list *changes,
                 struct error *err)
{
    SCOPED(buf_free) struct buf bytes = {0};
    if (file_read(stage->fd, name, 2 * (size_t)CHANGES_MAX_BYTES, &bytes) < 0 ||
        !parse(stage, &bytes, changes))
        return fail(err, "%s is damaged, or is not in the format '" FORMAT "'", stage->dir);
    return 0;
}
