/* The command's standard streams. From L1:2 up it holds none of the caller's descriptors, but for
 * devices such as /dev/null: a terminal is replaced by another, and the rest go through relays.
 *
 *     streams_prepare → streams_hand_over → streams_start → streams_serve … → streams_finish */
#pragma once

#include "launcher/features/terminal/session.h"
#include "launcher/features/terminal/terminal.h"
#include "launcher/supervise/input_relay.h"
#include "launcher/supervise/output_relay.h"

enum {
    /* The input's, the two outputs', the terminal's, and that of astbox's own messages. */
    STREAM_EVENTS = INPUT_RELAY_EVENTS + 2 * OUTPUT_RELAY_EVENTS + 2
};

struct streams {
    int inside[3]; /* descriptors, or STREAM_TERMINAL */
    struct input_relay input;
    struct output_relay outputs[2];
    struct terminal_relay *terminal; /* NULL if no stream is one */
    int session;                     /* the channel for session_lead, or -1 */
    struct clipboard_access clipboard;
    bool has_given_up; /* on a reader, with output still to write */
};

#define STREAMS_UNSET                                            \
    {                                                            \
        .inside = {0, 1, 2}, .input = INPUT_RELAY_UNSET,         \
        .outputs = {{-1, .to = 1}, {-1, .to = 2}}, .session = -1 \
    }

/* Opens /dev/null on any of 0 to 2 that is closed, so that nothing else takes its number. */
void streams_fill_gaps(void);

int streams_prepare(struct pool *pool, struct streams *streams, bool own_terminal,
                    struct error *err);
/* Closes the ends that only the sandbox is to hold. */
void streams_hand_over(struct streams *streams);
/* Call it just before the command starts. Either limit may be 0, for none. */
void streams_start(struct streams *streams, uint64_t timeout_ms, uint64_t max_file_bytes);

/* EVENTS has room for STREAM_EVENTS. Poll them, and pass them to streams_serve. */
void streams_list_events(const struct streams *streams, struct pollfd *events);
void streams_serve(struct streams *streams, const struct pollfd *events);

/* Once the command has ended: copies what it wrote, waiting for readers as stall.h describes, and
 * restores the terminal. The pipes of the outputs stay open. */
void streams_flush(struct streams *streams);
/* The same, and closes them. */
void streams_finish(struct streams *streams);
/* Why the command did not get all of its input, or the caller all of the output; or NULL. */
const char *streams_describe_loss(const struct streams *streams);
/* The exit status that such a loss gives a command that ended by itself with STATUS: EXIT_KILLED,
 * EXIT_OUT_OF_TIME, or 0 to leave it as it is. */
int streams_judge_loss(const struct streams *streams, int status);
