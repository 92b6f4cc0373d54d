/* A proxy's messages to astbox-snapshot: first of a recording, and then of its replay. Whatever is
 * stored must pass verify.
 * Each line is a byte for the kind, one for the id, and what goes with them. */
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "programs/snapshot/server.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_MESSAGES = 32, /* so that all fit in the channel at once */
    MOST_BYTES = 64 * 1024
};

/* Sends the lines up to an empty one, and returns the rest. */
static char *play_proxy(int channel, char *rest)
{
    for (int i = 0; i < MOST_MESSAGES && rest && strcspn(rest, "\n") >= 2; i++) {
        const char *line = strsep(&rest, "\n");
        struct store_request request = {line[0] - '0', line[1] - '0',
                                        .length = (uint32_t)strlen(line + 2)};
        memcpy(request.object.text, line + 2, strnlen(line + 2, sizeof request.object));
        require(channel_send(channel, &request, sizeof request) == 0);
        require(request.length == 0 || channel_send(channel, line + 2, request.length) == 0);
    }
    require(shutdown(channel, SHUT_WR) == 0);
    return rest && *rest ? rest + 1 : NULL;
}

static void replay(struct store_server *server, char *requests)
{
    int ends[2];
    require(channel_open(ends) == 0);
    SCOPED_FD proxys_end = ends[0];
    SCOPED_FD servers_end = ends[1];
    server->job.kind = JOB_REPLAY;
    server->stream = servers_end;
    (void)play_proxy(proxys_end, requests);
    (void)serve_replay(server, &(struct error){0});
    struct store_hello hello;
    require(channel_receive(proxys_end, &hello, sizeof hello) == 0 && !hello.failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int stream[2];
    int control[2];
    require(channel_open(stream) == 0 && channel_open(control) == 0);
    struct store_server server = {.job = {JOB_RECORD, .quiet = true, .name = "s"},
                                  control[1],
                                  scratch_dir(),
                                  stream[1],
                                  SNAPSHOT_UNSET};
    char *text = input_as_text(&server.pool, data, size < MOST_BYTES ? size : MOST_BYTES);
    char *rest = play_proxy(stream[0], text);
    require(channel_send(control[0], &(bool){true}, 1) == 0);

    struct error err;
    if (recorder_run(&server, &err) == 0) {
        server.notes[NOTE_DAMAGED] = (strings){0};
        require(objects_verify(&server, &err) == 0 && server.notes[NOTE_DAMAGED].count == 0);
        replay(&server, rest);
    } else {
        require(store_names(&server.pool, server.store).count == 0);
    }
    snapshot_close(&server.snapshot);
    pool_free(&server.pool);
    for (int end = 0; end < 2; end++) {
        close(stream[end]);
        close(control[end]);
    }
    return 0;
}
