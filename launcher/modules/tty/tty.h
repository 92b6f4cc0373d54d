/* The command's standard streams, and the terminal that astbox relays for it. */
#pragma once

#include "launcher/core/module.h"
#include "launcher/modules/tty/terminal_server.h"

extern const struct module tty_module;

/* Opens /dev/null as any standard stream that is closed. Otherwise the next file that astbox opens
 * would take that number, and be given to the command. */
void streams_fill_gaps(void);

bool tty_may_set_clipboard(const struct context *context);

/* For a run that lingers: passes on the last of the output, and restores the terminal. */
void tty_give_back(struct context *context);

/* Whether the profile asks for it. The supervisor is then forked, and has a client. */
bool tty_is_detachable(const struct profile *profile);
/* NULL unless the run is detachable, and has a terminal of its own. */
struct terminal_server *tty_server(const struct context *context);

/* For the engine's signal handling. Each of these also works in a run with no terminal. */

/* Returns whether the terminal has dealt with the signal, so that it must not be forwarded. */
bool tty_take_signal(struct context *context, int signal_number, bool from_terminal);
/* Writes out what the stopped workload has printed. Returns false if the run should not be
 * suspended after all. */
bool tty_flush(struct context *context);
/* Sends SIGTSTP, which the caller has blocked and then unblocks. The first call gives the terminal
 * back to the shell, and may signal astbox's whole job; later calls signal only this process. */
void tty_suspend(struct context *context, bool is_first);
void tty_resume(struct context *context);
