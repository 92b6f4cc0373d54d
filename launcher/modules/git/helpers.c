#include "launcher/modules/git/helpers.h"

#include <sys/socket.h>

#include "common/checked.h"
#include "common/clock.h"

enum {
    MAX_SEND_SECONDS = 120,
    MAX_STEP_MS = 300 * 1000,
    MAX_MESSAGE_BYTES = 64 * GIT_CONFIG_MAX_BYTES,
    MAX_TOTAL_BYTES = 256 * GIT_CONFIG_MAX_BYTES,
};

int git_helper_start(struct helper_request request, struct helper *helper, struct error *err)
{
    struct timeval limit = {.tv_sec = MAX_SEND_SECONDS};
    request.has_stream = true;
    if (helper_start(&request, helper, err) < 0)
        return -1;
    if (setsockopt(helper->channel, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot set a time limit for %s", helper->name);
    (void)helper_kill(helper);
    return -1;
}

/* Returns 1 after RECORD_DONE, and 0 if another message is to follow. */
static int handle_message(struct helper *helper, struct codec *message,
                          struct record_handler handler, struct error *err)
{
    do {
        struct git_record record = {0};
        git_transfer_record(message, &record);
        if (message->has_failed ||
            (record.kind != RECORD_DONE && !handler.handle(handler.data, helper, &record)))
            return fail(err, "%s sent a malformed or forbidden record of kind %d", helper->name,
                        record.kind);
        if (record.kind == RECORD_DONE)
            return record.text ? fail(err, "%s", record.text) : 1;
    } while (!codec_is_complete(message));
    return 0;
}

static int receive_all(struct helper *helper, struct record_handler handler, struct error *err)
{
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + MAX_STEP_MS;
    for (size_t total = 0; total < MAX_TOTAL_BYTES && clock_ms(CLOCK_MONOTONIC) < deadline_ms;) {
        SCOPED(pool_free) struct pool pool = {0};
        SCOPED_CODEC message = {.pool = &pool};
        if (codec_receive_until(&message, helper->channel, MAX_MESSAGE_BYTES, NULL, deadline_ms) <
            0)
            return errno == EPIPE || errno == ECONNRESET
                       ? helper_explain(helper, helper_kill(helper), err)
                       : fail_errno(err, "cannot receive from %s", helper->name);
        total += message.bytes.length;
        int result = handle_message(helper, &message, handler, err);
        if (result != 0)
            return result < 0 ? -1 : 0;
    }
    return fail(err, "%s took too long, or sent too much", helper->name);
}

int git_helper_receive(struct helper *helper, struct record_handler handler, struct error *err)
{
    if (receive_all(helper, handler, err) == 0)
        return 0;
    (void)helper_kill(helper);
    return -1;
}

int git_helper_run(struct helper_request request, struct record_handler handler, struct error *err)
{
    struct helper helper;
    if (git_helper_start(request, &helper, err) < 0)
        return -1;
    int result = receive_all(&helper, handler, err);
    (void)helper_kill(&helper);
    return result;
}

void git_helper_send(struct helper *helper, struct codec *message, int fd)
{
    if (codec_send(message, helper->channel, fd) < 0 && errno != EPIPE) {
        (void)checked_note(-1, helper->name);
        (void)shutdown(helper->channel, SHUT_RDWR);
    }
}

bool git_helper_reply(struct helper *helper, struct git_reply reply, int fd)
{
    struct codec message = {0};
    git_transfer_reply(&message, &reply);
    git_helper_send(helper, &message, fd);
    return true;
}
