/* The proxy's requests. None is trusted, and one that is not in order ends the job. */
#include "common/channel.h"
#include "common/fd.h"
#include "programs/snapshot/server.h"

void server_note(struct store_server *server, enum job_message_kind kind, const char *text)
{
    strings *notes = &server->notes[kind];
    SCOPED(pool_free) struct pool scratch = {0};
    text = pool_copy_n(&scratch, text, strnlen(text, MAX_NOTE_BYTES));
    if (strings_contain(notes, text))
        return;
    if (notes->count < MAX_NOTES)
        list_add(&server->pool, *notes, pool_copy(&server->pool, text));
    else if (kind == NOTE_MISSED)
        server->outcome.unlisted++;
}

/* The proxy waits for each answer, so one that is lost must end the work. If the proxy has gone,
 * the next read will say so. */
static int answer(const struct store_server *server, const void *bytes, size_t size, int fd,
                  struct error *err)
{
    if (channel_send_fds(server->stream, bytes, size, &fd, fd >= 0) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        return fail_errno(err, "astbox-snapshot cannot answer the proxy");
    return 0;
}

int serve_hello(struct store_server *server, int result, struct error *err)
{
    struct store_hello hello = {.failed = result < 0};
    if (hello.failed)
        hello.error = *err;
    bool is_replay = server->job.kind == JOB_REPLAY && !hello.failed;
    int manifest = is_replay ? server->snapshot.manifest_file : -1;
    return answer(server, &hello, sizeof hello, manifest, err) < 0 ? -1 : result;
}

static int serve_request(struct store_server *server, struct recorder *recorder,
                         const struct store_request *request, const char *bytes, struct error *err)
{
    if (request->kind == STORE_NOTE && request->id < NOTE_HOST) {
        server_note(server, request->id, bytes);
        return 0;
    }
    if (recorder)
        return recorder_take(recorder, request, bytes, err);
    const char *name = request->object.text;
    if (request->kind != STORE_OPEN || name[SHA256_DIGITS] || !is_sha256(name))
        return fail(err, "the proxy asked for something that a replay does not do");
    SCOPED_FD object = snapshot_open_object(server->snapshot.dir, name);
    return answer(server, "", 1, object, err);
}

int serve_proxy(struct store_server *server, struct recorder *recorder, struct error *err)
{
    char *bytes = pool_alloc(&server->pool, MAX_PIECE_BYTES + 1);
    struct store_request request;
    while (channel_receive(server->stream, &request, sizeof request) == 0) {
        if (request.length > MAX_PIECE_BYTES)
            return fail(err, "the proxy sent a message that is too long");
        if (request.length > 0 && channel_receive(server->stream, bytes, request.length) < 0)
            break;
        bytes[request.length] = '\0';
        if (serve_request(server, recorder, &request, bytes, err) < 0)
            return -1;
    }
    return errno == EPIPE ? 0 : fail_errno(err, "the proxy sent no valid message");
}

static int check_snapshot(struct store_server *server, struct error *err)
{
    struct snapshot *snapshot = &server->snapshot;
    if (manifest_read(&server->pool, snapshot->manifest_file, &snapshot->manifest, err) < 0 ||
        catalogue_check_head(&snapshot->manifest, err) < 0)
        return fail_within(err, "the snapshot '%s'", server->job.name);
    server_set_outcome(server, &snapshot->manifest);
    return 0;
}

int serve_replay(struct store_server *server, struct error *err)
{
    if (serve_hello(server, check_snapshot(server, err), err) < 0)
        return -1;
    return serve_proxy(server, NULL, err);
}
