/* The commands of `astbox exec` take two more kinds of process:
 *
 *   exec server  the process that ran the probe or, if that is to become the run's command, a copy
 *                of it. It forks a shim for each command, so that each inherits exactly what was
 *                measured.
 *   exec shim    the command's parent, and a subreaper, so that all that the command starts stays
 *                beneath it. It only reports; the supervisor keeps the time and does the killing.
 *
 * Both live among the workload, which cannot read or trace them. If it stops one, the supervisor
 * sends SIGCONT; if it kills one, the supervisor ends a sandbox that has no command of its own.
 *
 *   supervisor -> server   struct exec_message
 *   supervisor -> shim     struct exec_message; the shim exits when the channel is closed
 *   either -> supervisor   struct exec_status */
#pragma once

#include "launcher/core/backend.h"

enum exec_message_kind {
    EXEC_START,  /* to the server, with the new shim's channel and then the EXEC_FD_COUNT */
    EXEC_DRAIN,  /* to the server, with a pipe that background processes still write to */
    EXEC_SIGNAL, /* to a shim */
};

struct exec_message {
    enum exec_message_kind kind;
    enum signal_target target;
    int signal_number;
    uint32_t terminal_streams; /* as in struct job_request */
};

/* The first that a process sends is a hello, from which the supervisor learns its pid. */
struct exec_status {
    uint32_t is_hello;
    struct job_event event;
};
