/* What the parts of the relay share. */
#pragma once

#include <termios.h>

#include "launcher/features/terminal/keeper.h"
#include "launcher/features/terminal/terminal.h"

struct queue {
    size_t start;
    size_t end;
    char bytes[16384];
};

struct terminal_relay {
    int outer;
    int master;
    int peer; /* the command's end, to see whether it is being read */
    int channel;
    int timer;
    int events;
    bool may_read;

    struct keeper keeper;
    struct termios given; /* the modes that the command started with */
    struct termios inner; /* and those that it has now */
    bool modes_are_due;   /* the outer terminal has yet to follow them */
    bool in_foreground;
    pid_t first_job;     /* the process group that got the first input */
    pid_t callers_group; /* if astbox has left it, or 0 */

    struct queue input;
    struct terminal_filter filter;
    struct buf output;
    size_t shown; /* so many bytes of it */
    bool output_is_new;
    bool holds_return;     /* the last byte of output, until the next is known */
    bool input_is_waiting; /* in the outer terminal, for someone to want it */
    int recheck_ms;
    bool timer_is_set;

    bool command_is_stopped;
    bool stops_callers_job; /* the stop that is under way */
    int64_t typed_at_ms;    /* or 0 */
    int64_t suspend_typed_at_ms;
};

/* input.c. The first returns whether it passed any on. */
bool input_pass(struct terminal_relay *terminal);
void input_note_typing(struct terminal_relay *terminal);
bool input_is_recent(const struct terminal_relay *terminal);
bool input_asked_to_suspend(const struct terminal_relay *terminal);

/* output.c. The first returns whether there was any, and the second whether all has been shown. */
bool output_collect(struct terminal_relay *terminal);
bool output_show(struct terminal_relay *terminal);

static inline bool queue_is_empty(const struct queue *queue)
{
    return queue->start == queue->end;
}
