/* With --ask, the user is asked whether each held file is to land. */
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/modules/ask/ask.h"
#include "launcher/modules/writes/state.h"

static void send_word(const struct writes *writes, int word)
{
    (void)send(writes->channel, &word, sizeof word, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool resume(void *data, const struct question *question, enum ask_answer answer)
{
    if (answer >= ASK_ONCE)
        send_word(data, WRITES_APPROVED - (int)question->tag);
    return true;
}

void writes_ask(struct writes *writes, const struct writes_message *message, int file)
{
    SCOPED(buf_free) struct buf text = {0};
    struct context *context = writes->context;
    if (!context->spec.writes.asks || writes->has_stopped_asking ||
        message->number >= WRITES_MAX_PROPOSALS || lseek(file, 0, SEEK_SET) < 0 ||
        fd_read_all(file, WRITES_MAX_PROPOSAL_BYTES, &text) < 0)
        return;
    const struct question question = {QUESTION_WRITE,  message->path, message->text, &text,
                                      message->number, resume,        writes};
    (void)resume(writes, &question, ask_put(context, &question));
}

static bool has_tag(void *tag, const struct question *question)
{
    return question->tag == *(const uint64_t *)tag;
}

void writes_withdraw(const struct writes *writes, uint64_t proposal)
{
    ask_withdraw(writes->context, QUESTION_WRITE, has_tag, &proposal);
}

/* The wait is announced from here, and not at the first call: only after that is the terminal given
 * back, and Ctrl-C taken for an end to the wait. */
bool writes_awaits_answers(void *self, const struct context *context)
{
    struct writes *writes = self;
    if (!context->spec.writes.asks || writes->channel < 0)
        return false;
    bool is_first = !writes->has_lingered;
    writes->has_lingered = true;
    if (is_first || !writes->is_all_proposed)
        return true;
    bool is_waiting = ask_is_waiting(context, QUESTION_WRITE);
    if (is_waiting && !writes->has_said_it_waits)
        context_say(
            writes->context,
            "the command has ended, and a held file awaits an answer; Ctrl-C leaves it held");
    writes->has_said_it_waits |= is_waiting;
    return is_waiting;
}

void writes_stop_asking(struct writes *writes)
{
    writes->has_stopped_asking = true;
    if (!writes->context->spec.writes.asks)
        return;
    ask_withdraw(writes->context, QUESTION_WRITE, NULL, NULL);
    send_word(writes, WRITES_END);
}
