/* One command for a session. It can be larger than a message, so it travels as a file in memory.
 * `astbox exec` writes it, and the supervisor reads it before anything in the sandbox has it. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

enum {
    MAX_EXEC_REQUEST_BYTES = 8 << 20 /* more than the kernel lets exec take */
};

struct exec_request {
    const char *dir;   /* NULL for the sandbox's own */
    strings variables; /* NAME=VALUE */
    strings words;
    bool is_shell; /* the words are the paths of shells, and the first that can start does */
};

/* The descriptors that go with a command. */
enum {
    EXEC_FD_STREAMS,
    EXEC_FD_REQUEST = EXEC_FD_STREAMS + 3,
    EXEC_FD_TERMINAL, /* the channel of confine/terminal.h, or -1 */
    EXEC_FD_COUNT,
};

/* Returns the file. */
int exec_request_write(const struct exec_request *request, struct error *err);
int exec_request_read(struct pool *pool, int file, struct exec_request *request, struct error *err);
