/* This process as a job of the caller's shell. */
#pragma once

#include <signal.h>

#include "common/base.h"

/* True too if TERMINAL is not the controlling terminal, since only that one has a background. */
bool job_is_in_foreground(int terminal);

/* Moves this process to a group of its own, and gives that the controlling TERMINAL. Returns the
 * group that it has left, or 0 if it has not moved. */
int job_take_terminal(int terminal);
/* Rejoins that GROUP, and hands TERMINAL back if this process still has it. */
void job_return_terminal(int terminal, int group);

/* Sends SIGTSTP to this process, or to its whole group. */
void job_suspend(bool whole_group);

/* Blocks SIGTTOU, which lets a background process change its terminal. Returns the old mask. */
sigset_t job_block_sigttou(void);
