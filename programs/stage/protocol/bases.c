/* A base starts with three fields that end with a NUL: the format, its mode, and its scope. */
#include "programs/stage/protocol/bases.h"

#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/stored.h"
#include "common/walk.h"

#define FORMAT "astbox base 1"

enum {
    HASH_BYTES = 20,
    MAX_BASE_BYTES = 512 * 1024 * 1024,
    MODE_BYTES = sizeof "0100644",
    SCOPE_OFFSET = sizeof FORMAT + MODE_BYTES,
};

/* Relative to the stage. The digit of its kind comes before the hash. */
struct base_name {
    char text[sizeof STAGE_BASES "/0" + 2 * (size_t)HASH_BYTES];
};

static struct base_name name_of(enum base_kind kind, const char *path)
{
    struct base_name name = {STAGE_BASES "/"};
    unsigned char hash[HASH_BYTES];
    (void)crypto_generichash(hash, sizeof hash, (const unsigned char *)path, strlen(path), NULL, 0);
    char *next = name.text + strlen(name.text);
    *next = (char)('0' + kind);
    (void)sodium_bin2hex(next + 1, 2 * sizeof hash + 1, hash, sizeof hash);
    return name;
}

void base_free(struct base *base)
{
    buf_free(&base->content);
}

int base_write(const struct stage *stage, enum base_kind kind, const char *path, const char *scope,
               const struct base *base)
{
    SCOPED(buf_free) struct buf bytes = {0};
    buf_add_n(&bytes, FORMAT, sizeof FORMAT);
    buf_format(&bytes, "%07o", base->mode);
    buf_add_char(&bytes, '\0');
    buf_add_n(&bytes, scope, strlen(scope) + 1);
    buf_add_n(&bytes, buf_text(&base->content), base->content.length);
    return state_replace(stage->fd, name_of(kind, path).text, bytes.data, bytes.length);
}

int base_read(const struct stage *stage, enum base_kind kind, const char *path, struct base *base)
{
    SCOPED(buf_free) struct buf bytes = {0};
    if (file_read(stage->fd, name_of(kind, path).text, MAX_BASE_BYTES, &bytes) < 0)
        return -1;
    errno = EBADMSG;
    if (bytes.length <= SCOPE_OFFSET || !streq(bytes.data, FORMAT))
        return -1;
    size_t start = SCOPE_OFFSET + strlen(bytes.data + SCOPE_OFFSET) + 1;
    if (start > bytes.length)
        return -1;
    base->mode = (mode_t)strtoul(bytes.data + sizeof FORMAT, NULL, 8);
    buf_add_n(&base->content, bytes.data + start, bytes.length - start);
    return 0;
}

int base_link(const struct stage *stage, const char *worktree, const char *path)
{
    return linkat(stage->fd, name_of(BASE_CLEAN, worktree).text, stage->fd,
                  name_of(BASE_TRACKED, path).text, 0);
}

ino_t base_identity(const struct stage *stage, enum base_kind kind, const char *path)
{
    struct stat status;
    return fstatat(stage->fd, name_of(kind, path).text, &status, 0) < 0 ? 0 : status.st_ino;
}

/* A BASE_TRACKED has the scope of its checkout, so those that are needed are known by name. */
static strings needed_links(struct pool *pool, const change_list *changes)
{
    strings names = {0};
    list_each(change, *changes) {
        if (change->clashed)
            list_add(
                pool, names,
                pool_copy(pool, name_of(BASE_TRACKED, change->path).text + sizeof STAGE_BASES));
    }
    strings_sort(&names);
    return names;
}

static bool is_in_scope(int dir, const char *name, const change_list *changes)
{
    char head[SCOPE_OFFSET + PATH_MAX + 1] = "";
    SCOPED_FD fd = fd_open_beneath(dir, name, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || read(fd, head, sizeof head - 1) <= SCOPE_OFFSET)
        return false;
    const char *scope = head + SCOPE_OFFSET;
    return changes_find(changes, scope) || changes_beneath(changes, scope).count > 0;
}

void bases_prune(const struct stage *stage, const change_list *changes)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf listing = {0};
    SCOPED_FD dir = fd_open_beneath(stage->fd, STAGE_BASES, O_RDONLY | O_DIRECTORY);
    if (dir < 0 || listing_read(dir, &listing) < 0)
        return;
    strings links = needed_links(&pool, changes);
    listing_each(entry, listing.data, listing.length) {
        int kind = entry->name[0] - '0';
        bool is_draft = strchr(entry->name, '.');
        bool is_needed = kind == BASE_TRACKED
                             ? strings_sorted_contain(&links, entry->name)
                             : kind != BASE_CLEAN && is_in_scope(dir, entry->name, changes);
        if (is_draft || !is_needed)
            (void)unlinkat(dir, entry->name, 0);
    }
}
