/* A snapshot as one file:
 *
 *     a label of 256 bytes: "astbox-archive 1 NAME MANIFEST-SIZE", and the SHA-256 of those words
 *     the manifest
 *     each different body, in the order of their digests
 *
 * It names no file and compresses nothing, so it can neither say where a byte goes nor grow. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "common/text.h"
#include "programs/snapshot/server.h"

#define ARCHIVE_FORMAT "astbox-archive "
#define ARCHIVE_VERSION "1"

enum {
    LABEL_BYTES = 256
};

struct label {
    char text[LABEL_BYTES];
};

static struct label make_label(const char *name, uint64_t manifest_size)
{
    SCOPED(buf_free) struct buf words = {0};
    struct label label = {""};
    buf_format(&words, ARCHIVE_FORMAT ARCHIVE_VERSION " %s %" PRIu64, name, manifest_size);
    (void)snprintf(label.text, sizeof label.text, "%s %s\n", words.data,
                   sha256_text_of(words.data, words.length).text);
    return label;
}

int archive_export(struct store_server *server, struct error *err)
{
    struct snapshot *snapshot = &server->snapshot;
    const struct manifest *manifest = &snapshot->manifest;
    struct catalogue catalogue;
    SCOPED(buf_free) struct buf text = {0};
    if (snapshot_open(&server->pool, server->store, server->job.name, snapshot, err) < 0)
        return -1;
    struct label label = make_label(server->job.name, manifest->list_offset + manifest->list_size);
    buf_add_n(&text, &label, sizeof label);
    buf_format(&text, MANIFEST_FORMAT MANIFEST_VERSION "%s\n%s", manifest->digest.text,
               manifest->head);
    if (catalogue_read(&server->pool, snapshot, &catalogue, err) < 0 ||
        manifest_read_list(snapshot->manifest_file, manifest, &text, err) < 0)
        return fail_within(err, "the snapshot '%s'", server->job.name);
    if (fd_write_all(server->stream, text.data, text.length) < 0)
        return fail_errno(err, "cannot write the archive");
    entry_list bodies = catalogue_bodies(&server->pool, &catalogue);
    list_each(body, bodies) {
        if (object_check(snapshot->dir, body, server->stream, err) < 0)
            return -1;
    }
    server_set_outcome(server, manifest);
    return 0;
}

struct importer {
    struct store_server *server;
    struct draft draft;
    char *room; /* for one block */
    struct error *err;
};

static void importer_close(struct importer *importer)
{
    draft_close(&importer->draft);
}

/* Reads up to SIZE bytes into `room`, and returns how many came before the end. */
static ssize_t read_some(struct importer *importer, size_t size)
{
    const struct store_server *server = importer->server;
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < size; done += (size_t)got) {
        struct pollfd events[] = {{server->stream, POLLIN, 0}, {server->control, POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(fd_wait_any(events, COUNT(events), -1, NULL)) < 0 ||
            events[1].revents)
            return fail(importer->err, "the import was abandoned");
        got = read(server->stream, importer->room + done, size - done);
        if (got < 0)
            return fail_input_errno(importer->err, "cannot read it");
    }
    return (ssize_t)done;
}

/* Reads the next part of something that has *LEFT bytes to go, and returns its size. */
static ssize_t read_part(struct importer *importer, uint64_t *left)
{
    size_t size = *left < BLOCK_BYTES ? *left : BLOCK_BYTES;
    ssize_t got = read_some(importer, size);
    *left -= size;
    return got >= 0 && (size_t)got < size ? fail_input(importer->err, "it is cut short") : got;
}

static int read_label(struct importer *importer, uint64_t *manifest_size)
{
    struct store_server *server = importer->server;
    struct error *err = importer->err;
    if (read_some(importer, LABEL_BYTES) < 0)
        return -1;
    if (!starts_with(importer->room, ARCHIVE_FORMAT))
        return fail_input(err, "it is not an archive from 'astbox snapshot export'");
    strings words = text_split(&server->pool, importer->room, " ");
    if (words.count > 2 && !streq(words.items[1], ARCHIVE_VERSION))
        return fail_input(err, "it is not of version 1, the only one that this astbox reads");
    *manifest_size = words.count == 5 ? strtoull(words.items[3], NULL, 10) : UINT64_MAX;
    if (*manifest_size > MAX_MANIFEST_HEAD_BYTES + MAX_LIST_BYTES ||
        store_check_name(words.items[2], err) < 0 ||
        memcmp(make_label(words.items[2], *manifest_size).text, importer->room, LABEL_BYTES) != 0)
        return fail_input(err, "it is damaged or cut short");
    if (!server->job.name[0])
        (void)snprintf(server->job.name, sizeof server->job.name, "%s", words.items[2]);
    return 0;
}

static int read_manifest(struct importer *importer, uint64_t left, struct catalogue *catalogue)
{
    struct store_server *server = importer->server;
    struct snapshot *snapshot = &server->snapshot;
    struct error *err = importer->err;
    snapshot->manifest_file =
        openat(importer->draft.dir, "manifest", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (snapshot->manifest_file < 0)
        return fail_errno(err, "cannot write the snapshot");
    while (left > 0) {
        ssize_t got = read_part(importer, &left);
        if (got < 0)
            return -1;
        if (fd_write_all(snapshot->manifest_file, importer->room, (size_t)got) < 0)
            return fail_errno(err, "cannot write the snapshot");
    }
    if (manifest_read(&server->pool, snapshot->manifest_file, &snapshot->manifest, err) == 0 &&
        catalogue_read(&server->pool, snapshot, catalogue, err) == 0)
        return 0;
    err->kind = ERROR_INPUT;
    return -1;
}

static int read_body(struct importer *importer, const struct entry *body)
{
    SCOPED(object_close) struct object object;
    object_begin(&object, importer->draft.objects, 0);
    for (uint64_t left = body->size; left > 0;) {
        ssize_t got = read_part(importer, &left);
        if (got < 0 || object_add(&object, importer->room, (size_t)got, importer->err) < 0)
            return -1;
    }
    if (object_expect(&object, body, importer->err) == 0)
        return 0;
    importer->err->kind = importer->err->code ? ERROR_FAILED : ERROR_INPUT;
    return -1;
}

/* Importing a snapshot over itself is harmless, and repairs a damaged one. */
static int check_name_is_free(struct store_server *server, struct error *err)
{
    SCOPED(snapshot_close) struct snapshot other = SNAPSHOT_UNSET;
    if (snapshot_open(&server->pool, server->store, server->job.name, &other, err) < 0
            ? err->code == ENOENT
            : streq(other.manifest.digest.text, server->snapshot.manifest.digest.text))
        return 0;
    return fail(err, "another snapshot is named '%s'; remove it, or give this one a new name",
                server->job.name);
}

static int unpack(struct importer *importer)
{
    struct store_server *server = importer->server;
    struct catalogue catalogue;
    uint64_t manifest_size = 0;
    if (read_label(importer, &manifest_size) < 0 ||
        draft_open(server->store, &importer->draft, importer->err) < 0 ||
        read_manifest(importer, manifest_size, &catalogue) < 0 ||
        check_name_is_free(server, importer->err) < 0)
        return -1;
    entry_list bodies = catalogue_bodies(&server->pool, &catalogue);
    list_each(body, bodies) {
        if (read_body(importer, body) < 0)
            return -1;
    }
    ssize_t extra = read_some(importer, 1);
    return extra > 0 ? fail_input(importer->err, "it goes on after its end") : (int)extra;
}

int archive_import(struct store_server *server, struct error *err)
{
    SCOPED(importer_close)
    struct importer importer = {server, DRAFT_UNSET, pool_alloc(&server->pool, BLOCK_BYTES), err};
    if (unpack(&importer) < 0)
        return -1;
    SCOPED_FD lock = store_lock(server->store, err);
    if (lock < 0 || check_name_is_free(server, err) < 0 ||
        draft_publish(&importer.draft, server->job.name, err) < 0)
        return -1;
    server_set_outcome(server, &server->snapshot.manifest);
    return 0;
}
