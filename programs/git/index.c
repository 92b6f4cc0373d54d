#include "programs/git/index.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"

/* The layout is in git's gitformat-index(5). */
enum {
    HEADER_SIZE = 12,
    STAT_SIZE = 40,
    INODE_OFFSET = 20,
    MODE_OFFSET = 24,
    SIZE_OFFSET = 36,
    MAX_STATED_LENGTH = 0xfff, /* of the path, in the flags */
    ASSUME_UNCHANGED_FLAG = 0x80,
    EXTENDED_FLAG = 0x40, /* in the first byte of the flags */
    EXTENSION_HEADER_SIZE = 8,
};

enum {
    WINDOW_BYTES = 64 * 1024, /* of an index that is skimmed */
    ROOM_FOR_AN_ENTRY = 8 * 1024,
};

struct reader {
    const unsigned char *next;
    size_t left;
    uint32_t version;
    size_t hash_size;
    struct buf path;    /* version 4 writes each as a change to the one before */
    size_t path_budget; /* so the total is capped, or a small file could fill memory */
};

static const unsigned char *take(struct reader *reader, size_t size)
{
    if (size > reader->left)
        return NULL;
    reader->left -= size;
    reader->next += size;
    return reader->next - size;
}

static uint32_t word_at(const unsigned char *bytes)
{
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return be32toh(word);
}

static bool shorten_path(struct reader *reader)
{
    size_t removed = 0;
    for (const unsigned char *byte = NULL; removed <= reader->path.length; removed++) {
        byte = take(reader, 1);
        if (!byte)
            return false;
        removed = removed << 7 | (*byte & 0x7fU);
        if (!(*byte & 0x80))
            break;
    }
    if (removed > reader->path.length)
        return false;
    buf_resize(&reader->path, reader->path.length - removed);
    return true;
}

/* Returns how many entries follow, or -1. */
static int64_t take_header(struct reader *reader)
{
    const unsigned char *header = take(reader, HEADER_SIZE);
    if (!header || memcmp(header, "DIRC", 4) != 0)
        return -1;
    reader->version = word_at(header + 4);
    return reader->version >= 2 && reader->version <= 4 ? (int64_t)word_at(header + 8) : -1;
}

/* Compares the first bytes of ID with the empty blob's, under SHA-1 and SHA-256. */
static bool is_empty_blob(const unsigned char *id)
{
    return memcmp(id, "\xe6\x9d\xe2\x9b\xb2\xd1\xd6\x43", 8) == 0 ||
           memcmp(id, "\x47\x3a\x0f\x4c\x3b\xe8\xa9\x36", 8) == 0;
}

/* The entry's path lasts until the next is taken. */
static bool take_entry(struct reader *reader, struct git_entry *entry)
{
    const unsigned char *start = take(reader, STAT_SIZE + reader->hash_size + 2);
    if (!start || ((reader->next[-2] & EXTENDED_FLAG) && !take(reader, 2)))
        return false;
    if (reader->version < 4)
        buf_resize(&reader->path, 0);
    else if (!shorten_path(reader))
        return false;

    size_t length = strnlen((const char *)reader->next, reader->left);
    buf_add_n(&reader->path, reader->next, length);
    size_t used = (size_t)(reader->next - start) + length;
    if (!take(reader, length + (reader->version < 4 ? 8 - used % 8 : 1)) ||
        reader->path.length > reader->path_budget)
        return false;
    reader->path_budget -= reader->path.length;
    *entry = (struct git_entry){reader->path.data,
                                word_at(start),
                                word_at(start + 4),
                                word_at(start + INODE_OFFSET),
                                word_at(start + SIZE_OFFSET),
                                is_empty_blob(start + STAT_SIZE)};
    return true;
}

/* A split index keeps most of its entries in a second file, which its "link" extension names. */
static const char *find_shared_file(struct pool *pool, struct reader *reader)
{
    for (const unsigned char *header = NULL; (header = take(reader, EXTENSION_HEADER_SIZE));) {
        const unsigned char *body = take(reader, word_at(header + 4));
        if (!body)
            return NULL;
        if (memcmp(header, "link", 4) != 0 || word_at(header + 4) < reader->hash_size)
            continue;
        const char *name = "sharedindex.";
        for (size_t i = 0; i < reader->hash_size; i++)
            name = pool_format(pool, "%s%02x", name, body[i]);
        return name;
    }
    return NULL;
}

static bool read_file(struct pool *pool, const struct git_opener *opener, const char *path,
                      size_t hash_size, git_index *index, const char **shared)
{
    SCOPED(buf_free) struct buf bytes = {0};
    if (git_read(opener, path, GIT_INDEX_MAX_BYTES, &bytes) < 0)
        return false;
    struct reader reader = {
        .next = (const unsigned char *)bytes.data,
        .left = bytes.length,
        .hash_size = hash_size,
        .path_budget = GIT_INDEX_MAX_BYTES,
    };
    int64_t left = take_header(&reader);
    for (struct git_entry entry; left > 0 && take_entry(&reader, &entry); left--) {
        entry.path = pool_copy(pool, entry.path);
        list_add(pool, *index, entry);
    }
    *shared = left == 0 ? find_shared_file(pool, &reader) : NULL;
    buf_free(&reader.path);
    return left == 0;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct git_entry *)left)->path, ((const struct git_entry *)right)->path);
}

git_index git_index_read(struct pool *pool, const struct git_opener *opener, const char *file,
                         size_t hash_size)
{
    git_index index = {0};
    const char *shared = NULL;
    if (!read_file(pool, opener, file, hash_size, &index, &shared))
        return (git_index){0};
    if (!shared)
        return index;
    if (!read_file(pool, opener, path_join(pool, path_parent(pool, file), shared), hash_size,
                   &index, &shared))
        return (git_index){0};
    if (index.count > 0)
        qsort(index.items, index.count, sizeof *index.items, compare_entries);
    return index;
}

/* Appends all that BYTES says of each entry but its file's status. Returns false if it is not an
 * index with that size of hash, or is only a part of a split one. */
static bool list_entries(const struct buf *bytes, size_t hash_size, struct buf *out)
{
    struct reader reader = {(const unsigned char *)bytes->data, bytes->length,
                            .hash_size = hash_size, .path_budget = GIT_INDEX_MAX_BYTES};
    int64_t left = take_header(&reader);
    for (struct git_entry entry; left > 0; left--) {
        const unsigned char *start = reader.next;
        if (!take_entry(&reader, &entry))
            break;
        const unsigned char *flags = start + STAT_SIZE + hash_size;
        size_t stated_length = ((size_t)flags[0] << 8 | flags[1]) & MAX_STATED_LENGTH;
        if (stated_length != MIN(reader.path.length, MAX_STATED_LENGTH))
            break;
        buf_add_n(out, start + MODE_OFFSET, sizeof(uint32_t));
        buf_add_n(out, start + STAT_SIZE, hash_size + (flags[0] & EXTENDED_FLAG ? 4 : 2));
        buf_add_n(out, buf_text(&reader.path), reader.path.length + 1);
    }
    SCOPED(pool_free) struct pool pool = {0};
    const char *shared = left == 0 ? find_shared_file(&pool, &reader) : NULL;
    buf_free(&reader.path);
    return left == 0 && !shared;
}

bool git_indexes_agree(const struct buf *left, const struct buf *right)
{
    static const size_t hash_sizes[] = {20, 32};
    array_each(hash_size, hash_sizes) {
        SCOPED(buf_free) struct buf first = {0};
        SCOPED(buf_free) struct buf second = {0};
        if (list_entries(left, *hash_size, &first) && list_entries(right, *hash_size, &second))
            return first.length == second.length &&
                   memcmp(buf_text(&first), buf_text(&second), first.length) == 0;
    }
    return false;
}

bool git_index_assume_unchanged(struct buf *bytes, size_t hash_size, const char *but_beneath)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *prefix = pool_format(&pool, "%s/", but_beneath);
    struct reader reader = {(const unsigned char *)bytes->data, bytes->length,
                            .hash_size = hash_size, .path_budget = GIT_INDEX_MAX_BYTES};
    int64_t left = take_header(&reader);
    for (struct git_entry entry; left > 0; left--) {
        size_t flags = bytes->length - reader.left + STAT_SIZE + hash_size;
        if (!take_entry(&reader, &entry))
            break;
        /* In a split index, an entry that replaces another has no path. */
        if (*entry.path && !starts_with(entry.path, prefix))
            ((unsigned char *)bytes->data)[flags] |= ASSUME_UNCHANGED_FLAG;
    }
    buf_free(&reader.path);
    if (left != 0 || reader.left < hash_size)
        return false;
    memset(bytes->data + bytes->length - hash_size, 0, hash_size); /* as with index.skipHash */
    return true;
}

static bool may_be_split(const char *gitdir)
{
    SCOPED_DIR dir = opendir(gitdir);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (starts_with(entry->d_name, "sharedindex."))
            return true;
    }
    return !dir || errno != 0;
}

static void slide_window(struct reader *reader, int fd, unsigned char *window)
{
    if (reader->left >= ROOM_FOR_AN_ENTRY)
        return;
    reader->next = memmove(window, reader->next, reader->left);
    ssize_t got = read(fd, window + reader->left, WINDOW_BYTES - reader->left);
    reader->left += got > 0 ? (size_t)got : 0;
}

bool git_index_rules_out(const struct git_opener *opener, const char *file, size_t hash_size,
                         const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct stat status;
    if (stat(file, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size <= WINDOW_BYTES ||
        status.st_size > GIT_INDEX_MAX_BYTES || may_be_split(path_parent(&pool, file)))
        return false;
    SCOPED_FD fd = git_open(opener, file);
    unsigned char *window = pool_alloc(&pool, WINDOW_BYTES);
    struct reader reader = {window, .hash_size = hash_size, .path_budget = GIT_INDEX_MAX_BYTES};
    slide_window(&reader, fd, window);

    size_t length = strlen(path);
    int order = -1;
    int64_t left = take_header(&reader);
    for (struct git_entry entry; left > 0 && order < 0 && take_entry(&reader, &entry); left--) {
        order = strncmp(entry.path, path, length);
        /* .env.example comes between .env and what is beneath .env. */
        if (order == 0 && entry.path[length] != '\0')
            order = (unsigned char)entry.path[length] - '/';
        slide_window(&reader, fd, window);
    }
    buf_free(&reader.path);
    return order > 0 || (order < 0 && left == 0);
}

/* The first entry that does not sort before PATH. */
static const struct git_entry *first_from(const git_index *index, const char *path)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < index->count ? &index->items[low] : NULL;
}

const struct git_entry *git_index_find(const git_index *index, const char *path)
{
    const struct git_entry *entry = first_from(index, path);
    return entry && streq(entry->path, path) ? entry : NULL;
}

bool git_index_has_beneath(const git_index *index, const char *dir)
{
    SCOPED(buf_free) struct buf prefix = {0};
    buf_format(&prefix, "%s/", dir);
    const struct git_entry *entry = first_from(index, prefix.data);
    return entry && starts_with(entry->path, prefix.data);
}

bool git_entry_describes(const struct git_entry *entry, const struct stat *status)
{
    return entry->changed_seconds == (uint32_t)status->st_ctim.tv_sec &&
           entry->changed_nanoseconds == (uint32_t)status->st_ctim.tv_nsec &&
           entry->inode == (uint32_t)status->st_ino && entry->size == (uint32_t)status->st_size;
}
