/* Joins the caller's terminal to a command's pseudo-terminal (session.h), from inside any loop:
 *
 *     terminal_open → terminal_attach → terminal_serve … → terminal_flush → terminal_close
 *
 * The usual relay makes the caller's terminal raw and reads all that is typed, which robs a pager
 * in the same pipeline, and the shell of what was typed ahead. Here the outer terminal
 * follows the modes that the command asks for, and goes on editing lines and sending signals; and
 * input is taken from it only when it is awaited.
 *
 * The loop must block SIGINT, SIGQUIT, SIGTSTP and SIGWINCH, and offer each to
 * terminal_take_signal. A SIGTSTP that is not taken means: terminal_flush, terminal_pause, stop,
 * terminal_resume, and SIGCONT to the command. Every function but the first does nothing with NULL.
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/pool.h"
#include "launcher/features/terminal/filter.h"

struct terminal_relay;

/* STREAM is open on the caller's terminal. *CHANNEL is for session_lead; the caller closes it. */
int terminal_open(struct pool *pool, int stream, struct clipboard_access *clipboard,
                  struct terminal_relay **opened, int *channel, struct error *err);
/* Waits for session_lead. The command must not start before this has returned. */
int terminal_attach(struct terminal_relay *terminal, struct error *err);
/* Where no verdict holds the command back until then, session_await does, and this lets it go. */
void terminal_say_ready(const struct terminal_relay *terminal);

/* Readable when terminal_serve has work, which never waits for either terminal; or -1. */
int terminal_fd(const struct terminal_relay *terminal);
void terminal_serve(struct terminal_relay *terminal);

/* Returns whether the signal was the terminal's business, and needs nothing more. */
bool terminal_take_signal(struct terminal_relay *terminal, int signal_number, bool from_terminal);
/* Shows all that the command has written. Returns false if it gives up, as in supervise/stall.h. */
bool terminal_flush(struct terminal_relay *terminal);
/* Returns whom to send the SIGTSTP, as kill takes it: this process, or all of its job. That must
 * be one call and come last, since the shell writes to the screen as soon as its child stops, and
 * may send SIGCONT at once. */
pid_t terminal_pause(struct terminal_relay *terminal);
void terminal_resume(struct terminal_relay *terminal);

/* Puts the caller's terminal back as it was. */
void terminal_close(struct terminal_relay **closing);
