/* Serves the seccomp listener. The kernel holds each trapped system call, and the request's
 * `decide` gets it as an event. A refused call fails whatever the supervisor does, or fails to do.
 * An exec goes ahead only if `decide` allows it. */
#pragma once

#include "launcher/core/backend.h"

struct calls;

/* Joins the request's loop, and takes over both descriptors. FORWARDS is -1, or the channel on
 * which the write broker, which then reads the listener, passes on what is not its own. A failure
 * fails the loop. */
struct calls *calls_open(const struct sandbox_request *request, int listener, int forwards);

/* *CALLS may be NULL, and is afterwards. */
void calls_close(struct calls **calls);
