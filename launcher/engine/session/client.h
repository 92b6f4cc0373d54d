/* A connection from `astbox exec`, `stop` or `attach` to a run's supervisor. */
#pragma once

#include "launcher/core/state/lookup.h"
#include "launcher/engine/control/protocol.h"
#include "launcher/engine/session/protocol.h"

enum {
    SESSION_WAKE_MS = 200 /* between checks of whether a signal has stopped the supervisor */
};

struct session_client {
    const struct found_run *run;
    int connection;
    int messages; /* for VERB_STOP: the file that is the supervisor's standard error */
    struct session_hello hello;
    bool is_too_late; /* it failed because the workload is gone already */
};
#define SESSION_CLIENT_UNSET ((struct session_client){.connection = -1, .messages = -1})

/* Asks for VERB, and keeps the connection. The second also receives the session's hello. */
int session_call(const struct found_run *run, enum control_verb verb, struct session_client *client,
                 struct error *err);
int session_connect(const struct found_run *run, enum control_verb verb,
                    struct session_client *client, struct error *err);
/* As channel_receive. A supervisor that is stopped meanwhile is continued. */
int session_receive(const struct session_client *client, void *message, size_t size);
/* For a run that no longer takes connections: returns when it has cleaned up. */
void session_await_end(const struct found_run *run);
void session_disconnect(struct session_client *client);
