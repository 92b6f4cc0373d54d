#include "common/stall.h"
#include "launcher/modules/tty/streams.h"
#include "launcher/modules/tty/tty.h"

struct tty {
    bool may_set_clipboard;
    bool is_detachable;
    struct streams streams;
};

static const struct key keys[] = {
    {"clipboard", "--clipboard", NULL, NULL,
     "let the command set the terminal's clipboard, never read it", KEY_SWITCH,
     .offset = offsetof(struct tty, may_set_clipboard)},
    {"detachable", "--detachable", NULL, NULL,
     "go on if the terminal is closed, for 'astbox attach'", KEY_SWITCH,
     .offset = offsetof(struct tty, is_detachable)},
    {0},
};

static int adjust(void *self, struct context *context, struct error *err)
{
    const struct tty *tty = self;
    (void)err;
    if (tty->may_set_clipboard)
        list_add(context->pool, context->spec.exits,
                 (struct exit){.kind = "terminal", .to = "clipboard"});
    return 0;
}

static void report_error(void *context, const char *action, int code)
{
    context_say(context, "cannot %s: %s", action, strerror(code));
}

/* What is typed after the command has ended is for the caller's shell. */
static bool awaits_input(void *data, int master, int peer)
{
    struct sandbox *sandbox = ((struct context *)data)->sandbox;
    return !sandbox->has_ended && sandbox->backend->awaits_input(master, peer);
}

static int prepare(void *self, struct context *context, struct error *err)
{
    struct tty *tty = self;
    struct streams *streams = &tty->streams;
    streams->owner = (struct stream_owner){
        context->pool, context->loop, report_error,
        awaits_input,  context,       .may_set_clipboard = tty->may_set_clipboard};
    streams->is_detachable = context->is_detachable;
    if (context->is_detachable && !context->spec.has_own_session)
        list_add(context->pool, context->notices,
                 "below L1:2 the command uses this terminal itself, so it cannot be detached");
    if (streams_prepare(streams, context->command && context->spec.has_own_session, err) < 0)
        return -1;
    memcpy(context->fds.streams, streams->inside, sizeof streams->inside);
    context->fds.terminal = streams->terminal_channel;
    return 0;
}

static int attach(void *self, struct context *context, struct error *err)
{
    struct tty *tty = self;
    (void)context;
    streams_hand_over(&tty->streams);
    return streams_start_filters(&tty->streams, err);
}

static int prove(void *self, struct context *context, struct error *err)
{
    struct tty *tty = self;
    (void)context;
    if (streams_confirm_filters(&tty->streams, err) < 0 ||
        terminal_server_attach(tty->streams.server, tty->streams.inside, err) < 0)
        return -1;
    return terminal_attach(tty->streams.terminal, err);
}

/* The workload's RLIMIT_FSIZE does not bind the supervisor, which writes redirected output. */
static uint64_t max_file_bytes(const struct spec *spec)
{
    list_each(limit, spec->limits.rlimits) {
        if (limit->resource == RLIMIT_FSIZE)
            return limit->max;
    }
    return 0;
}

static void start(void *self, struct context *context)
{
    struct tty *tty = self;
    streams_start(&tty->streams, context->spec.limits.time_ms, max_file_bytes(&context->spec));
    terminal_start(tty->streams.terminal);
    terminal_server_start(tty->streams.server);
}

/* A command whose input or output was cut short must not pass for a success. */
static void stop(void *self, struct context *context)
{
    struct streams *streams = &((struct tty *)self)->streams;
    struct run_outcome *outcome = &context->outcome;
    bool ended_by_itself =
        !outcome->killed_by && (outcome->reason == REASON_EXIT || outcome->reason == REASON_SIGNAL);
    if (!ended_by_itself)
        stall_note_end();
    streams_finish(streams);
    const char *loss = streams_describe_loss(streams);
    if (!loss)
        return;
    context_say(context, "%s", loss);
    int exit_code = streams_judge_loss(streams, outcome->exit_code);
    if (!ended_by_itself || exit_code == 0)
        return;
    outcome->exit_code = exit_code;
    outcome->is_out_of_time = exit_code == EXIT_OUT_OF_TIME;
    outcome->reason = outcome->is_out_of_time ? REASON_TIME : REASON_FAILED;
}

static void finish(void *self, struct context *context)
{
    const struct tty *tty = self;
    if (tty->streams.owner.has_refused_clipboard)
        list_add(context->pool, context->hints,
                 "the command was not allowed to set the clipboard; --clipboard allows it");
}

static void release(void *self, struct context *context)
{
    struct tty *tty = self;
    if (tty->streams.owner.loop == context->loop) /* otherwise the run failed before `prepare` */
        streams_finish(&tty->streams);
    terminal_server_close(tty->streams.server);
}

const struct module tty_module = {
    .name = "tty",
    .size = sizeof(struct tty),
    .initial = &(const struct tty){.streams = STREAMS_UNSET},
    .keys = keys,
    .adjust = adjust,
    .prepare = prepare,
    .attach = attach,
    .prove = prove,
    .start = start,
    .stop = stop,
    .finish = finish,
    .release = release,
};

static const struct tty *tty_of(const struct context *context)
{
    return context_module(context, &tty_module);
}

bool tty_may_set_clipboard(const struct context *context)
{
    return tty_of(context)->may_set_clipboard;
}

bool tty_is_detachable(const struct profile *profile)
{
    return ((const struct tty *)profile_module(profile, &tty_module))->is_detachable;
}

struct terminal_server *tty_server(const struct context *context)
{
    return tty_of(context)->streams.server;
}

bool tty_take_signal(struct context *context, int signal_number, bool from_terminal)
{
    if (tty_server(context))
        return from_terminal && terminal_server_signal(tty_server(context), signal_number);
    return terminal_take_signal(tty_of(context)->streams.terminal, signal_number, from_terminal);
}

bool tty_flush(struct context *context)
{
    return terminal_flush(tty_of(context)->streams.terminal);
}

void tty_suspend(struct context *context, bool is_first)
{
    terminal_suspend(is_first ? tty_of(context)->streams.terminal : NULL);
}

void tty_resume(struct context *context)
{
    terminal_resume(tty_of(context)->streams.terminal);
}

void tty_give_back(struct context *context)
{
    streams_finish(&((struct tty *)context_module(context, &tty_module))->streams);
}
