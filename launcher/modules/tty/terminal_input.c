/* From the caller's terminal to the command. */
#include <signal.h>
#include <sys/ttydefaults.h>
#include <unistd.h>

#include "common/clock.h"
#include "launcher/modules/tty/modes.h"
#include "launcher/modules/tty/terminal_state.h"

enum {
    MAX_LINE_BYTES = 4096, /* as in the kernel */
    RECENT_MS = 5000,
};

/* Writes what FD takes without waiting. What can never be written is dropped. */
static void queue_write(struct queue *queue, int fd)
{
    if (queue_is_empty(queue))
        return;
    ssize_t written = write(fd, queue->bytes + queue->start, queue->end - queue->start);
    if (written >= 0)
        queue->start += (size_t)written;
    else if (errno != EAGAIN && errno != EINTR)
        queue->start = queue->end;
}

void input_note_typing(struct terminal_relay *terminal)
{
    terminal->typed_at_ms = clock_ms(CLOCK_MONOTONIC);
}

static bool is_recent(int64_t at_ms)
{
    return at_ms && clock_ms(CLOCK_MONOTONIC) - at_ms < RECENT_MS;
}

bool input_is_recent(const struct terminal_relay *terminal)
{
    return is_recent(terminal->typed_at_ms);
}

/* The suspend key need not be the last input: a program may ask the terminal something before it
 * stops. */
bool input_asked_to_suspend(const struct terminal_relay *terminal)
{
    return is_recent(terminal->suspend_typed_at_ms);
}

/* A program that has asked for single keys wants them all. */
static bool is_wanted(const struct terminal_relay *terminal)
{
    bool takes_keys =
        !(terminal->inner.c_lflag & ICANON) && !modes_match(&terminal->inner, &terminal->given);
    const struct stream_owner *owner = terminal->owner;
    return takes_keys || owner->awaits_input(owner->data, terminal->master, terminal->peer);
}

/* The outer terminal has edited and echoed this line, and the inner one must do neither again. So
 * each byte goes in quoted, with the echo off. The reader wakes only at the end-of-file key, which
 * is never echoed, and finds its modes as they were. */
static void pass_line(struct terminal_relay *terminal, const char *line, size_t length)
{
    struct termios quiet = terminal->inner;
    quiet.c_lflag = (quiet.c_lflag & ~(ECHO | ECHONL)) | IEXTEN;
    quiet.c_cc[VLNEXT] = CLNEXT;
    struct queue *input = &terminal->input;
    for (size_t i = 0; i < length; i++) {
        input->bytes[input->end++] = CLNEXT;
        input->bytes[input->end++] = line[i];
    }
    (void)tcsetattr(terminal->master, TCSANOW, &quiet);
    queue_write(input, terminal->master);
    (void)fd_wait(terminal->peer, POLLIN, 0); /* makes the line discipline take them in now */
    struct termios now = {0};
    if (tcgetattr(terminal->master, &now) == 0 && modes_match(&now, &quiet))
        (void)tcsetattr(terminal->master, TCSANOW, &terminal->inner);
    input->bytes[input->end++] = (char)terminal->inner.c_cc[VEOF];
}

static void pass_keys(struct terminal_relay *terminal, const char *keys, size_t length)
{
    memcpy(terminal->input.bytes, keys, length);
    terminal->input.end = length;
    for (size_t i = 0; i < length; i++) {
        if (modes_signal_of(&terminal->given, (cc_t)keys[i]) == SIGTSTP)
            terminal->suspend_typed_at_ms = clock_ms(CLOCK_MONOTONIC);
    }
}

static bool passes_lines(const struct terminal_relay *terminal)
{
    struct termios outer;
    return tcgetattr(terminal->outer, &outer) == 0 &&
           (outer.c_lflag & terminal->inner.c_lflag & ICANON) &&
           terminal->inner.c_cc[VEOF] != _POSIX_VDISABLE;
}

bool input_pass(struct terminal_relay *terminal)
{
    struct queue *input = &terminal->input;
    queue_write(input, terminal->master);
    terminal->input_is_waiting = false;
    if (!queue_is_empty(input) || !terminal->may_read || !terminal->in_foreground ||
        !fd_wait(terminal->outer, POLLIN, 0))
        return false;
    terminal->input_is_waiting = !is_wanted(terminal);
    if (terminal->input_is_waiting)
        return false;

    char typed[MAX_LINE_BYTES];
    ssize_t length = read(terminal->outer, typed, sizeof typed);
    if (length < 0)
        return false;
    if (!terminal->first_job)
        terminal->first_job = tcgetpgrp(terminal->master);
    input->start = input->end = 0;
    if (passes_lines(terminal))
        pass_line(terminal, typed, (size_t)length);
    else
        pass_keys(terminal, typed, (size_t)length);
    input_note_typing(terminal);
    queue_write(input, terminal->master);
    return true;
}
