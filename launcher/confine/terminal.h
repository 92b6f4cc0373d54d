/* The sandbox's side of a terminal. The command's parent leads a session on a new pseudo-terminal
 * and the command is a job in it, as under a shell: a session's leader would ignore Ctrl-Z.
 * CHANNEL leads to modules/tty. It carries the pseudo-terminal, and then a byte each time that the
 * command stops (1) or continues (0). */
#pragma once

#include "launcher/core/spec.h"

/* For the parent, once it is in the sandbox's root, where the terminal is to have its name. Puts
 * it on those of 0 to 2 that STREAMS mark. Blocks the signals that a terminal sends, so the
 * command needs its own mask set. */
int pty_lead_session(int channel, const int streams[3], struct error *err);

/* Waits for terminal_send_ready, by when the terminal has the caller's size and modes. */
int pty_await_ready(int channel, struct error *err);

/* For the command: becomes the job in the foreground. */
int pty_join_session(const int streams[3]);

/* For the parent, which waits with WUNTRACED | WCONTINUED. Returns false, and reports nothing, if
 * STATUS says that the command has ended. */
bool pty_report_stop(int channel, int status);
