#include "programs/git/outbox.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "common/checked.h"

enum {
    BATCH_BYTES = 64 * 1024,
    MAX_REPLY_BYTES = 64 * GIT_CONFIG_MAX_BYTES,
};

/* The sanitizers' _exit makes calls that the filter refuses. */
static void exit_on_failure(int result)
{
    if (result < 0)
        syscall(SYS_exit_group, EXIT_REFUSED);
}

static void send_with(struct outbox *outbox, struct git_record record)
{
    git_transfer_record(&outbox->batch, &record);
    exit_on_failure(codec_send(&outbox->batch, outbox->channel, -1));
}

void outbox_add(struct outbox *outbox, struct git_record record)
{
    if (outbox->batch.bytes.length < BATCH_BYTES)
        git_transfer_record(&outbox->batch, &record);
    else
        send_with(outbox, record);
}

void outbox_warn(struct outbox *outbox, const char *format, ...)
{
    SCOPED(buf_free) struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    outbox_add(outbox, (struct git_record){RECORD_WARNING, .text = buf_text(&text)});
}

struct git_reply outbox_ask(struct outbox *outbox, struct pool *pool, struct git_record request,
                            int *fd)
{
    SCOPED_CODEC decoder = {.pool = pool};
    struct git_reply reply = {0};
    send_with(outbox, request);
    exit_on_failure(codec_receive(&decoder, outbox->channel, MAX_REPLY_BYTES, fd));
    git_transfer_reply(&decoder, &reply);
    return reply;
}

int outbox_finish(struct outbox *outbox)
{
    struct error err = {0};
    const char *failure = checked_result(&err) < 0 ? err.text : NULL;
    send_with(outbox, (struct git_record){RECORD_DONE, (uint32_t)err.code, .text = failure});
    return 0;
}
