/* What `run` and `start` share, before and after run_command. It is in run.c. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/cli/report_file.h"
#include "launcher/engine/run.h"

int launch_open_report(struct invocation *invocation, struct report_file *file);
/* Sets *MADE, whatever it returns; launch_finish must follow. SESSION may be NULL. */
int launch_prove(struct invocation *invocation, const struct report_file *report,
                 char *const *command, struct session *session, struct run **made);
/* PROVEN is what launch_prove returned. Returns what a command's `perform` does. */
int launch_finish(struct invocation *invocation, const struct report_file *report, struct run *run,
                  int proven);
