/* The command's standard streams. From L1:2 up it holds none of the caller's descriptors, but for
 * devices such as /dev/null: a terminal is replaced by another, and the rest go through relays.
 *
 *     streams_prepare → streams_start_filters → streams_confirm_filters → streams_start → (loop)
 *                     → streams_finish */
#pragma once

#include "launcher/core/spec.h"
#include "launcher/modules/tty/input_relay.h"
#include "launcher/modules/tty/output_relay.h"
#include "launcher/modules/tty/terminal.h"

struct streams {
    struct stream_owner owner; /* to be set before any of the calls below */
    bool is_detachable;        /* likewise */
    int inside[3];             /* descriptors, or STREAM_TERMINAL */
    struct input_relay input;
    struct output_relay outputs[2];
    struct terminal_relay *terminal; /* NULL if no stream is one */
    struct terminal_server *server;  /* in its place, if the run is detachable */
    int terminal_channel;            /* the sandbox's end, or -1 */
    bool has_given_up;               /* on a reader, with output still to write */
};

#define STREAMS_UNSET                                                                     \
    {                                                                                     \
        .inside = {0, 1, 2}, .input = INPUT_RELAY_UNSET,                                  \
        .outputs = {{.from = -1, .to = 1}, {.from = -1, .to = 2}}, .terminal_channel = -1 \
    }

/* Unless it REPLACES them, the command gets the caller's own descriptors. */
int streams_prepare(struct streams *streams, bool replaces, struct error *err);
/* The first starts a helper for each terminal that output goes to. The second waits for them. */
int streams_start_filters(struct streams *streams, struct error *err);
int streams_confirm_filters(struct streams *streams, struct error *err);
/* Closes the ends that only the sandbox is to hold. */
void streams_hand_over(struct streams *streams);
/* Call it just before the command starts. The terminal is started separately. Either limit may be
 * 0, for none. */
void streams_start(struct streams *streams, uint64_t timeout_ms, uint64_t max_file_bytes);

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
