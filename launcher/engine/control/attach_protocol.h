/* What the supervisor of a detachable run exchanges with the one client that has its terminal:
 * first the `astbox run` that forked it, and later each `astbox attach` that the control socket has
 * said yes to. A client detaches by closing the connection. */
#pragma once

#include "launcher/modules/tty/tty.h"

enum attach_notice_kind {
    NOTICE_TERMINAL,  /* comes with the SHARED_FD_COUNT descriptors */
    NOTICE_SUSPENDED, /* these two answer ATTACH_SUSPEND */
    NOTICE_NOT_SUSPENDED,
    NOTICE_DETACHED, /* the supervisor got SIGHUP */
    NOTICE_TAKEN_OVER,
    NOTICE_COMMAND_ENDED, /* may be repeated; comes with a file of any output not yet sent */
    NOTICE_RUN_ENDED,     /* comes with a file of the closing messages */
};

struct attach_notice {
    enum attach_notice_kind kind;
    char id[16];                     /* the run's */
    struct shared_terminal terminal; /* for NOTICE_TERMINAL */
    int exit_code;                   /* for NOTICE_RUN_ENDED */
};

enum attach_request_kind {
    ATTACH_SIGNAL,
    ATTACH_KEY_SIGNAL, /* one that the client's terminal sent */
    ATTACH_SUSPEND,
    ATTACH_CONTINUE,
    ATTACH_DONE, /* it has shown how the run ended */
};

struct attach_request {
    enum attach_request_kind kind;
    int signal_number;
};
