/* What terminal.c shares with terminal_input.c and terminal_output.c. */
#pragma once

#include <termios.h>

#include "launcher/modules/tty/filter_client.h"
#include "launcher/modules/tty/restorer.h"
#include "launcher/modules/tty/terminal.h"

struct queue {
    size_t start;
    size_t end;
    char bytes[16384];
};

struct terminal_relay {
    struct stream_owner *owner;
    int outer;
    int master;  /* or -1, before it is attached and once the outer terminal has hung up */
    int peer;    /* the command's end, to see whether it is being read */
    int channel; /* to the command's parent */
    int server;  /* where output comes from, if not from the master; or -1 */
    bool may_read;

    struct watch outer_watch;
    struct watch master_watch;
    struct watch server_watch;
    struct watch peer_watch;
    struct watch channel_watch;
    struct watch filter_watch;
    struct timer serve_timer;
    struct timer recheck_timer;
    struct timer redraw_timer;
    int recheck_ms;

    struct restorer restorer;
    struct termios given; /* the modes that the command started with */
    struct termios inner; /* and those that it has now */
    bool modes_are_due;   /* the outer terminal has yet to follow them */
    bool in_foreground;
    int first_job;     /* the process group that got the first input */
    int callers_group; /* if astbox has left it, or 0 */

    struct queue input;
    struct filter_client filter;
    struct buf output; /* filtered */
    size_t shown;      /* how many bytes of it have been written */
    bool output_is_new;
    bool holds_return;     /* a final CR is kept back, in case an LF follows */
    bool input_is_waiting; /* in the outer terminal, until a process asks for it */

    bool command_is_stopped;
    bool stops_callers_job; /* the next stop is for astbox's whole process group */
    int64_t typed_at_ms;    /* or 0 */
    int64_t suspend_typed_at_ms;
};

/* terminal_input.c. The first returns whether it passed any on. */
bool input_pass(struct terminal_relay *terminal);
void input_note_typing(struct terminal_relay *terminal);
bool input_is_recent(const struct terminal_relay *terminal);
bool input_asked_to_suspend(const struct terminal_relay *terminal);

/* terminal_output.c: output is read and sent to the filter, received from it, and shown. The first
 * returns whether there was any, and the last whether all has been shown. */
bool output_read(struct terminal_relay *terminal);
void output_receive(struct terminal_relay *terminal);
bool output_show(struct terminal_relay *terminal);

static inline int output_source(const struct terminal_relay *terminal)
{
    return terminal->server >= 0 ? terminal->server : terminal->master;
}

static inline bool output_is_pending(const struct terminal_relay *terminal)
{
    return terminal->shown < terminal->output.length;
}

static inline bool queue_is_empty(const struct queue *queue)
{
    return queue->start == queue->end;
}
