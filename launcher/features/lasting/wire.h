/* A sandbox that lasts takes many commands. Three more kinds of process take part:
 *
 *   client   `astbox exec`, on the host. It holds the command's streams and terminal.
 *   spawner  the process that ran the probe. It stays on and forks a minder for each command, so
 *            that what was measured is what each command inherits.
 *   minder   the command's parent, and a subreaper, so that all that the command starts stays
 *            beneath it. It only reports; the supervisor keeps the time and does the killing.
 *
 * The last two live among the workload, which cannot read or trace them. It can stop them, and the
 * supervisor wakes them; or kill them, and the supervisor ends the sandbox.
 *
 *   supervisor -> client    struct greeting, and at the end struct fate
 *   client -> supervisor    struct plea
 *   supervisor -> spawner   struct plea, passed on
 *   supervisor -> minder    struct plea, passed on; closing the channel dismisses it
 *   either -> supervisor    struct news */
#pragma once

#include "common/error.h"

enum {
    MAX_COMMANDS = 256, /* at once, in one sandbox */
    MAX_DRAINS = 256,
};

struct greeting {
    bool makes_terminals; /* otherwise the client brings a pseudo-terminal from the host */
    bool may_set_clipboard;
    int64_t said; /* for `stop`: how much of the messages that come with it is old */
};

enum plea_kind {
    PLEA_RUN,
    PLEA_SIGNAL_COMMAND,
    PLEA_SIGNAL_GROUP,
    PLEA_DRAIN, /* comes with a pipe that background processes still write to */
};

/* The descriptors of PLEA_RUN. The supervisor puts the minder's channel before them. */
enum {
    RUN_FD_STREAMS,
    RUN_FD_PARCEL = RUN_FD_STREAMS + 3,
    RUN_FD_SESSION, /* only with a terminal */
    RUN_FD_COUNT,
};

struct plea {
    enum plea_kind kind;
    int signal_number;
    uint64_t timeout_ms; /* 0 for none */
    bool is_terminal[3];
};

enum news_kind {
    NEWS_HERE, /* from it the supervisor learns the sender's pid */
    NEWS_REFUSED,
    NEWS_ENDED,
    NEWS_ALONE, /* nothing that the command started is left */
};

struct news {
    enum news_kind kind;
    int status; /* as from wait */
    struct error error;
};

struct fate {
    int exit_code;
    char reason[16];     /* as in a report */
    char complaint[512]; /* to be shown, unless it is empty */
};
