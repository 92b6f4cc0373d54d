/* A body is a file that is named by its SHA-256. One of more than a block has a second object, with
 * the digest of each block, so that a replay can check any part without reading the rest. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/fd.h"
#include "programs/snapshot/server.h"

static void restart(EVP_MD_CTX *hash)
{
    if (!hash || !EVP_DigestInit_ex(hash, EVP_sha256(), NULL))
        out_of_memory();
}

static void feed(EVP_MD_CTX *hash, const char *bytes, size_t length)
{
    if (!EVP_DigestUpdate(hash, bytes, length))
        out_of_memory();
}

static void conclude(EVP_MD_CTX *hash, uint8_t digest[SHA256_BYTES])
{
    if (!EVP_DigestFinal_ex(hash, digest, NULL))
        out_of_memory();
    restart(hash);
}

void object_begin(struct object *object, int dir, unsigned id)
{
    *object = (struct object){dir, -1, .whole = EVP_MD_CTX_new(), .block = EVP_MD_CTX_new()};
    (void)snprintf(object->draft_name, sizeof object->draft_name, "incoming-%u", id);
    restart(object->whole);
    restart(object->block);
}

void object_close(struct object *object)
{
    fd_close(&object->file);
    EVP_MD_CTX_free(object->whole);
    EVP_MD_CTX_free(object->block);
    buf_free(&object->digests);
}

static void end_block(struct object *object)
{
    uint8_t digest[SHA256_BYTES];
    conclude(object->block, digest);
    buf_add_n(&object->digests, digest, sizeof digest);
}

static int write_draft(struct object *object, const char *bytes, size_t length, struct error *err)
{
    if (object->dir < 0)
        return 0;
    if (object->file < 0)
        object->file =
            openat(object->dir, object->draft_name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (object->file < 0 || fd_write_all(object->file, bytes, length) < 0)
        return fail_errno(err, "cannot write the snapshot");
    return 0;
}

static int name_draft(struct object *object, const char *name, struct error *err)
{
    if (object->dir < 0)
        return 0;
    (void)sync_file_range(object->file, 0, 0, SYNC_FILE_RANGE_WRITE);
    fd_close(&object->file);
    if (renameat(object->dir, object->draft_name, object->dir, name) < 0)
        return fail_errno(err, "cannot write the snapshot");
    return 0;
}

int object_add(struct object *object, const char *bytes, size_t length, struct error *err)
{
    if (length > MAX_BODY_BYTES - object->size)
        return fail(err, "a response is over the limit of 256 GiB");
    if (write_draft(object, bytes, length, err) < 0)
        return -1;
    feed(object->whole, bytes, length);
    while (length > 0) {
        size_t room = BLOCK_BYTES - object->size % BLOCK_BYTES;
        size_t taken = length < room ? length : room;
        feed(object->block, bytes, taken);
        if (taken == room)
            end_block(object);
        object->size += taken;
        bytes += taken;
        length -= taken;
    }
    return 0;
}

int object_finish(struct pool *pool, struct object *object, struct entry *entry, struct error *err)
{
    uint8_t digest[SHA256_BYTES];
    entry->size = object->size;
    entry->sha256 = entry->blocks = "";
    if (object->size == 0)
        return 0;
    conclude(object->whole, digest);
    entry->sha256 = pool_copy(pool, sha256_to_hex(digest).text);
    if (name_draft(object, entry->sha256, err) < 0)
        return -1;
    if (object->size <= BLOCK_BYTES)
        return 0;
    if (object->size % BLOCK_BYTES > 0)
        end_block(object);
    const struct buf *digests = &object->digests;
    entry->blocks = pool_copy(pool, sha256_text_of(digests->data, digests->length).text);
    if (write_draft(object, digests->data, digests->length, err) < 0)
        return -1;
    return name_draft(object, entry->blocks, err);
}

int object_expect(struct object *object, const struct entry *entry, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct entry found;
    if (object_finish(&pool, object, &found, err) < 0)
        return -1;
    if (found.size != entry->size || !streq(found.sha256, entry->sha256) ||
        !streq(found.blocks, entry->blocks))
        return fail(err, "%.900s: its body has been changed", entry->url);
    return 0;
}

int object_check(int dir, const struct entry *entry, int copy, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(object_close) struct object object;
    object_begin(&object, -1, 0);
    size_t size = entry->size < BLOCK_BYTES ? entry->size : BLOCK_BYTES;
    char *room = pool_alloc(&pool, size);
    SCOPED_FD file = snapshot_open_object(dir, entry->sha256);
    for (ssize_t got = 1; got > 0 && object.size <= entry->size;) {
        got = file < 0 ? -1 : read(file, room, size);
        if (got < 0)
            return fail_errno(err, "%.900s: cannot read its body", entry->url);
        if (object_add(&object, room, (size_t)got, err) < 0)
            return -1;
        if (copy >= 0 && fd_write_all(copy, room, (size_t)got) < 0)
            return fail_errno(err, "cannot write the archive");
    }
    return object_expect(&object, entry, err);
}

static int check_blocks(int dir, const struct entry *entry, struct error *err)
{
    SCOPED(buf_free) struct buf digests = {0};
    if (!*entry->blocks)
        return 0;
    SCOPED_FD file = snapshot_open_object(dir, entry->blocks);
    if (file < 0 || fd_read_all(file, count_blocks(entry->size) * SHA256_BYTES, &digests) < 0 ||
        !streq(sha256_text_of(buf_text(&digests), digests.length).text, entry->blocks))
        return fail(err, "%.900s: the digests of its blocks have been changed", entry->url);
    return 0;
}

static strings names_of(struct pool *pool, const entry_list *bodies)
{
    strings names = {0};
    list_each(body, *bodies) {
        list_add(pool, names, body->sha256);
        if (*body->blocks)
            list_add(pool, names, body->blocks);
    }
    strings_sort(&names);
    return names;
}

/* The files among DIR's objects that none of BODIES has a use for. */
static strings find_unused(struct pool *pool, int dir, const entry_list *bodies)
{
    strings names = names_of(pool, bodies);
    strings unused = {0};
    SCOPED_DIR listing = dir_from_fd(fd_open_beneath(dir, "objects", O_RDONLY | O_DIRECTORY));
    for (const struct dirent *file = NULL; listing && (file = dir_next(listing));) {
        if (!strings_sorted_contain(&names, file->d_name))
            list_add(pool, unused, pool_copy(pool, file->d_name));
    }
    return unused;
}

/* Landlock's ABI 1 refuses a link between directories, with EXDEV. The object is then copied. */
static int keep_object(struct pool *pool, int older, const char *name, int objects)
{
    if (linkat(older, pool_format(pool, "objects/%s", name), objects, name, 0) == 0)
        return 0;
    SCOPED_FD from = errno == EXDEV ? snapshot_open_object(older, name) : -1;
    SCOPED_FD to =
        from < 0 ? -1 : openat(objects, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = to < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(to, from, NULL, INT_MAX);
    return (int)copied;
}

int objects_gather(const struct draft *draft, const entry_list *bodies, int older,
                   struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings unused = find_unused(&pool, draft->dir, bodies);
    list_each(name, unused)
        (void)unlinkat(draft->objects, *name, 0);
    strings names = names_of(&pool, bodies);
    list_each(name, names) {
        if (faccessat(draft->objects, *name, F_OK, 0) < 0 &&
            keep_object(&pool, older, *name, draft->objects) < 0)
            return fail_errno(err, "cannot keep the snapshot's object %s", *name);
    }
    return 0;
}

int objects_verify(struct store_server *server, struct error *err)
{
    struct pool *pool = &server->pool;
    struct snapshot *snapshot = &server->snapshot;
    struct catalogue catalogue;
    if (snapshot_open(pool, server->store, server->job.name, snapshot, err) < 0)
        return -1;
    if (catalogue_read(pool, snapshot, &catalogue, err) < 0)
        return fail_within(err, "the snapshot '%s'", server->job.name);
    entry_list bodies = catalogue_bodies(pool, &catalogue);
    list_each(body, bodies) {
        if (object_check(snapshot->dir, body, -1, err) < 0 ||
            check_blocks(snapshot->dir, body, err) < 0)
            server_note(server, NOTE_DAMAGED, err->text);
    }
    strings unused = find_unused(pool, snapshot->dir, &bodies);
    list_each(name, unused)
        server_note(server, NOTE_DAMAGED,
                    pool_format(pool, "objects/%s: it does not belong", *name));
    server_set_outcome(server, &snapshot->manifest);
    return 0;
}
