/* Serves the seccomp listener. The kernel holds each trapped system call, and the request's
 * `decide` gets it as an event. A refused call fails whatever the supervisor does, or fails to do.
 * An exec goes ahead only if `decide` allows it. A write always goes ahead. */
#pragma once

#include "launcher/core/backend.h"

struct calls;

/* Joins the request's loop, and takes over both descriptors. TO_INIT is a non-blocking channel for
 * the calls that init answers, or -1. A failure fails the loop. */
struct calls *calls_open(const struct sandbox_request *request, int listener, int to_init);

/* Writes are reported only from now on. ROOT is the sandbox's root directory, and stays the
 * caller's: it must be open until calls_close. */
void calls_set_root(struct calls *calls, int root);

/* *CALLS may be NULL, and is afterwards. */
void calls_close(struct calls **calls);
