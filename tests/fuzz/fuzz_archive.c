/* A snapshot's archive. An import leaves nothing, or a snapshot that passes verify, is safe to
 * show, and is exported as the same bytes.
 *
 * No fuzzer finds a SHA-256, so the input is also tried as the hosts and settings, the list and the
 * bodies, with a NUL between them, and sealed as a forger would. */
#include <fcntl.h>
#include <unistd.h>

#include "launcher/core/report.h"
#include "launcher/modules/snapshot/describe.h"
#include "launcher/report/snapshot.h"
#include "programs/snapshot/protocol/sha256.h"
#include "programs/snapshot/server.h"
#include "tests/fuzz/fuzz.h"

enum {
    LABEL_BYTES = 256
};

static void show(const struct store_server *server)
{
    SCOPED(buf_free) struct buf shown = {0};
    SCOPED_JSON snapshot = describe_snapshot(server->store, server->job.name, &(struct error){0});
    require(snapshot);
    render_snapshot(&shown, snapshot);
    require(is_inert(&shown));
}

static void export(struct store_server *server, const void *archive, size_t size)
{
    SCOPED(buf_free) struct buf again = {0};
    SCOPED_FD file = input_as_file("", 0);
    snapshot_close(&server->snapshot);
    server->stream = file;
    require(archive_export(server, &(struct error){0}) == 0);
    require(lseek(file, 0, SEEK_SET) == 0 && fd_read_all(file, size, &again) == 0);
    require(again.length == size && memcmp(again.data, archive, size) == 0);
}

static void import(const void *archive, size_t size)
{
    SCOPED_FD file = input_as_file(archive, size);
    struct store_server server = {
        .job = {.kind = JOB_IMPORT}, -1, scratch_dir(), file, SNAPSHOT_UNSET};
    struct error err;
    bool imported = archive_import(&server, &err) == 0;
    snapshot_close(&server.snapshot);
    if (imported) {
        require(objects_verify(&server, &err) == 0 && server.notes[NOTE_DAMAGED].count == 0);
        show(&server);
        export(&server, archive, size);
    } else {
        SCOPED_DIR store = dir_from_fd(fd_open_beneath(server.store, ".", O_RDONLY | O_DIRECTORY));
        require(store && !dir_next(store));
    }
    snapshot_close(&server.snapshot);
    pool_free(&server.pool);
}

static struct sha256_text digest_of(const char *text)
{
    return sha256_text_of(text, strlen(text));
}

static void seal(struct pool *pool, const char *settings, const char *list, const char *bodies,
                 struct buf *archive)
{
    size_t count = 0;
    for (const char *at = list; (at = strchr(at, '\n')); at++)
        count++;
    const char *head = pool_format(pool, "%sresponses\t%zu\t%zu\t%zu\t%s\n\n", settings, count,
                                   strlen(bodies), strlen(list), digest_of(list).text);
    const char *manifest = pool_format(pool, MANIFEST_FORMAT MANIFEST_VERSION "%s\n%s%s",
                                       digest_of(head).text, head, list);
    const char *label = pool_format(pool, "astbox-archive 1 s %zu", strlen(manifest));
    buf_format(archive, "%s %s\n", label, digest_of(label).text);
    while (archive->length < LABEL_BYTES)
        buf_add_char(archive, '\0');
    buf_format(archive, "%s%s", manifest, bodies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf archive = {0};
    import(data, size);

    const char *settings = memcpy(pool_alloc(&pool, size + 3), data, size);
    const char *list = settings + strlen(settings) + 1;
    seal(&pool, settings, list, list + strlen(list) + 1, &archive);
    import(archive.data, archive.length);
    return 0;
}
