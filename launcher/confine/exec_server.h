/* The exec server and its shims. exec_protocol.h describes them. */
#pragma once

#include <sys/resource.h>

#include "launcher/confine/exec_protocol.h"
#include "launcher/confine/steps.h"

/* What every command starts from. */
struct exec_defaults {
    const struct sandbox_request *request;
    struct rlimit limits[RLIM_NLIMITS];
};

/* For the probe's process, at the point where it would execute a command. */
_Noreturn void exec_server_main(const struct inside *inside);

/* For that process if it is to execute one: leaves a copy of it as a child of init's. If there is
 * no room for that, the supervisor finds the channel closed. */
void exec_server_fork(const struct inside *inside, mode_t umask_bits);

/* FDS are the EXEC_FD_COUNT that came with EXEC_START. */
_Noreturn void exec_shim_main(const struct exec_defaults *defaults, int channel,
                              unsigned terminal_streams, const int *fds);
