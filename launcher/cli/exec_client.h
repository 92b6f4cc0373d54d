/* Runs one command in a session, and relays its streams, its terminal and signals. */
#pragma once

#include "common/loop.h"
#include "launcher/engine/session/client.h"

struct exec_options {
    struct pool *pool;
    struct loop *loop;
    struct exec_request request;
    uint64_t timeout_ms; /* or 0 */
};

/* Returns -1 only if the request was never sent. */
int exec_client_run(const struct session_client *session, const struct exec_options *options,
                    struct exec_result *result, struct error *err);
