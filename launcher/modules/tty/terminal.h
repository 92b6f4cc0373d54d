/* Joins the caller's terminal, the outer one, to a command's pseudo-terminal, the inner one, which
 * confine/terminal.h makes:
 *
 *     terminal_open → terminal_attach → terminal_start → (loop) → terminal_flush → terminal_close
 *
 * The usual relay makes the caller's terminal raw and reads all that is typed, which takes input
 * away from a pager in the same pipeline, and from the shell. Here the outer terminal follows the
 * modes that the command asks for, and goes on editing lines and sending signals. Input is read
 * from it only when a process of the command's is waiting for some.
 *
 * The owner must block SIGINT, SIGQUIT, SIGTSTP and SIGWINCH, and offer each to
 * terminal_take_signal. After a SIGTSTP that is not taken, it calls terminal_flush,
 * terminal_suspend and terminal_resume, and sends the command SIGCONT. Every function but the first
 * accepts NULL, for a command with no terminal. */
#pragma once

#include "launcher/modules/tty/terminal_server.h"

struct terminal_relay;

/* STREAM is open on the caller's terminal. *CHANNEL is for the sandbox; the caller closes it. */
int terminal_open(struct stream_owner *owner, int stream, struct terminal_relay **opened,
                  int *channel, struct error *err);
/* The caller starts it, before terminal_attach. */
struct filter_client *terminal_filter_client(struct terminal_relay *terminal);
/* Waits for the sandbox to send the pseudo-terminal. The command must not start before that. */
int terminal_attach(struct terminal_relay *terminal, struct error *err);
/* For `astbox exec`, where no verdict holds the command back: tells the shim to start it. */
void terminal_send_ready(const struct terminal_relay *terminal);
/* Joins the loop, where it never waits for either terminal. */
void terminal_start(struct terminal_relay *terminal);

/* In place of all the above, for the client of a terminal server. It takes the first four of FDS.
 * *OPENED may be set on failure too. */
int terminal_join(struct stream_owner *owner, int stream, const struct shared_terminal *shared,
                  int fds[SHARED_FD_COUNT], struct terminal_relay **opened, struct error *err);
/* False once the caller's terminal has hung up. */
bool terminal_is_connected(const struct terminal_relay *terminal);

/* Returns whether it has dealt with the signal. */
bool terminal_take_signal(struct terminal_relay *terminal, int signal_number, bool from_terminal);
/* Shows all that the command has written. Returns false if it gives up, as in common/stall.h. */
bool terminal_flush(struct terminal_relay *terminal);
/* After that, shows more of the command's OUTPUT. It returns likewise. */
bool terminal_show(struct terminal_relay *terminal, const struct buf *output);
/* Gives the terminal back to the shell, and sends SIGTSTP to this process or to its whole job. */
void terminal_suspend(struct terminal_relay *terminal);
void terminal_resume(struct terminal_relay *terminal);

/* Puts the caller's terminal back as it was. */
void terminal_close(struct terminal_relay **closing);
