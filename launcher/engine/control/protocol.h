/* What the operator's commands and a run's supervisor say to each other: one request and one reply,
 * over a socket in the run's directory. Unlike a pid, the socket cannot come to mean another
 * process. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "common/error.h"
#include "probe/score/fingerprint.h"

enum {
    CONTROL_VERSION = 2,
    CONTROL_ARGUMENT_SIZE = PATH_MAX,
};

/* In the run's directory while the workload is held for Ctrl-Z. SIGSTOP holds only the supervisor.
 */
#define CONTROL_SUSPENDED_FILE "suspended"

enum control_verb {
    VERB_STATUS,
    VERB_KILL,
    VERB_FREEZE,
    VERB_RESUME,
    VERB_REVOKE,
    VERB_ALLOW,
    VERB_ALLOW_READ,
    VERB_APPROVE,
    VERB_EXEC, /* after the reply to these two, confine/exec_protocol.h goes on */
    VERB_STOP,
    VERB_ATTACH, /* and after the reply to this, attach_protocol.h */
    VERB_COUNT,
};

struct control_request {
    uint32_t version;
    uint32_t verb;
    char argument[CONTROL_ARGUMENT_SIZE];
};

struct control_reply {
    uint32_t version;
    bool failed;
    bool is_frozen;
    bool is_revoked;
    uint32_t trips;
    struct notation fingerprint;
    struct error error;
};

const char *verb_name(enum control_verb verb);

/* By way of the open DIR, as the state directory's own path may be too long for a socket's. */
struct sockaddr_un control_address(int dir);
