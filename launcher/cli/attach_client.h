/* The process that has a detachable run's terminal: it relays that and the signals, and ends with
 * the run's status. If it loses the terminal, the run goes on. */
#pragma once

#include "common/helper.h"
#include "launcher/cli/cli.h"

/* The first of the standard streams that is a terminal, or -1. */
int attach_find_terminal(void);

/* CONNECTION is for engine/control/attach_protocol.h. SUPERVISOR is NULL unless it is this
 * process's child, which has yet to start the command. Returns what a command's `perform` does. */
int attach_client_run(struct invocation *invocation, int connection, struct helper *supervisor);
