#include "common/channel.h"
#include "common/fd.h"
#include "programs/score/parse.h"
#include "programs/score/protocol.h"

int result_reader_main(void *data, int channel)
{
    const struct result_request *request = data;
    struct buf *output = request->output;
    if (request->file >= 0 && !probe_result_is_in(output, request->token))
        (void)fd_read_all(request->file, MAX_WRAPPER_OUTPUT_BYTES, output);

    struct result_reply reply = {.state = PROBE_RESULT_COMPLETE};
    struct error err;
    if (!probe_result_is_in(output, request->token)) {
        reply.state = PROBE_RESULT_ABSENT;
    } else if (probe_result_read(output, request->token, &reply.findings, &err) < 0) {
        reply.state = PROBE_RESULT_MALFORMED;
        memcpy(reply.problem, err.text, strnlen(err.text, sizeof reply.problem - 1));
    }
    return channel_send(channel, &reply, sizeof reply) < 0;
}
