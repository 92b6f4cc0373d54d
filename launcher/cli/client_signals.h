/* The signals of a process that stands in for a command which another supervises. */
#pragma once

#include "launcher/modules/tty/terminal.h"

/* Blocks those that are to be passed on, and returns a signalfd for them. As under nohup, one that
 * the caller ignores is left out. */
int client_signals_capture(struct error *err);

/* Returns the next one, or 0. A terminal signals a whole process group; anyone else means the
 * command itself. */
int client_signals_read(int signals, bool *from_terminal);

/* Gives TERMINAL, which may be NULL, back to the shell, and stops until `fg`. */
void client_stop(struct terminal_relay *terminal);
