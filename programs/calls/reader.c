#include <errno.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "programs/calls/match.h"
#include "programs/calls/protocol.h"

struct source {
    int file; /* the caller's /proc/PID/mem, or -1 */
    int channel;
    const struct exec_buffers *buffers;
};

static int fetch_window(void *data, uint64_t start, char window[WINDOW_BYTES])
{
    const struct source *source = data;
    if (source->file >= 0) {
        if (pread(source->file, window, WINDOW_BYTES, (off_t)start) == WINDOW_BYTES)
            return 0;
        errno = EFAULT;
        return -1;
    }
    struct exec_reply request = {EXEC_WANTS_WINDOW, .window = start};
    struct window_answer answer;
    if (channel_send(source->channel, &request, sizeof request) < 0 ||
        channel_receive(source->channel, &answer, sizeof answer) < 0)
        return -1;
    memcpy(window, source->buffers->window, WINDOW_BYTES);
    errno = answer.code;
    return answer.code ? -1 : 0;
}

/* Copies them to the shared buffer, and lists them in ARGUMENTS. */
static int read_arguments(struct pool *pool, struct source *source, uint64_t argv, char *buffer,
                          strings *arguments, struct exec_reply *reply)
{
    struct memory pointers = {fetch_window, .data = source};
    struct memory texts = {fetch_window, .data = source};
    for (size_t used = 0; argv != 0 && !reply->is_cut; argv += sizeof argv) {
        uint64_t pointer = 0;
        char *argument = buffer + reply->length;
        if (memory_read_word(&pointers, argv, &pointer) < 0)
            return -1;
        if (pointer == 0)
            break;
        if (memory_read_text(&texts, pointer, argument, MAX_ARGUMENT_BYTES - used) < 0)
            return -1;
        list_add(pool, *arguments, argument);
        reply->length += (uint32_t)strlen(argument) + 1;
        used += strlen(argument) + 1 + sizeof pointer;
        reply->is_cut = used >= MAX_ARGUMENT_BYTES;
    }
    return 0;
}

static struct exec_reply read_exec(const struct exec_reader_input *input, struct source *source,
                                   uint64_t argv)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct exec_reply reply = {.kind = EXEC_DONE};
    strings arguments = {0};
    if (read_arguments(&pool, source, argv, input->buffers->arguments, &arguments, &reply) < 0) {
        reply.code = errno;
        return reply;
    }
    const char *const *words = arguments.count > 0 ? arguments.items : (const char *[]){NULL};
    for (size_t i = 0; i < input->pattern_count && !reply.pattern; i++) {
        if (command_matches(&input->patterns[i], input->buffers->program, words))
            reply.pattern = i + 1;
    }
    return reply;
}

int exec_reader_main(void *data, int channel)
{
    const struct exec_reader_input *input = data;
    for (;;) {
        struct exec_query query;
        SCOPED_FD file = -1;
        if (channel_receive_fds(channel, &query, sizeof query, &file, 1) < 0)
            return errno != EPIPE;
        struct exec_reply reply =
            read_exec(input, &(struct source){file, channel, input->buffers}, query.argv);
        if (channel_send(channel, &reply, sizeof reply) < 0)
            return 1;
    }
}
