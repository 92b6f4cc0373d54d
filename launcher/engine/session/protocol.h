/* What `astbox exec` and `astbox stop` exchange with a session's supervisor, once the control
 * socket has said yes to their verb:
 *
 *   supervisor -> client   struct session_hello, and at the end struct exec_result
 *   client -> supervisor   struct session_request */
#pragma once

#include "launcher/core/exec_request.h"

struct session_hello {
    bool makes_terminals; /* otherwise the client brings a pseudo-terminal from the host */
    bool may_set_clipboard;
    bool is_beside; /* a command of the run's own, whose Ctrl-Z stops the supervisor on purpose */
    int64_t shown_bytes; /* for `stop`, which is sent the supervisor's messages: how many are old */
};

enum session_request_kind {
    SESSION_EXEC, /* comes with the EXEC_FD_COUNT descriptors */
    SESSION_SIGNAL_COMMAND,
    SESSION_SIGNAL_GROUP,
    SESSION_DRAIN, /* comes with a pipe that background processes still write to */
};

struct session_request {
    enum session_request_kind kind;
    int signal_number;
    uint64_t timeout_ms; /* 0 for none */
    uint8_t is_terminal[3];
};

struct exec_result {
    int exit_code;
    char reason[16];   /* as in a report */
    char message[512]; /* to be shown, unless it is empty */
};
