/* astbox-exec reads the arguments of each trapped exec from the workload's memory, and matches the
 * command against the rules' patterns. It can open nothing.
 *
 *     supervisor                           astbox-exec
 *     exec_query, with /proc/PID/mem  →
 *                                     ←    EXEC_WANTS_WINDOW   (only if no descriptor came)
 *     window_answer                   →
 *                                     ←    EXEC_DONE
 *
 * A user cannot open the /proc/PID/mem of a process that is not dumpable, even where
 * process_vm_readv is allowed. The supervisor then copies the windows, and does not look at them.
 */
#pragma once

#include <limits.h>

#include "common/pool.h"
#include "programs/calls/protocol/memory.h"

/* Mapped by both sides. The helper can change any of it at any time. */
struct exec_buffers {
    char program[2 * PATH_MAX + 2]; /* a directory and a path from there */
    char window[WINDOW_BYTES];
    char arguments[MAX_ARGUMENT_BYTES + 1]; /* each ends with a NUL */
};

struct exec_query {
    uint64_t argv; /* its address */
};

struct window_answer {
    int code; /* 0, or an errno */
};

enum {
    EXEC_WANTS_WINDOW,
    EXEC_DONE,
};

struct exec_reply {
    uint32_t kind;
    int code;         /* 0, or the errno of the read that failed */
    uint64_t window;  /* the address that is wanted */
    uint32_t length;  /* of `arguments` */
    uint32_t is_cut;  /* there were more */
    uint64_t pattern; /* the first that matches, counted from 1; or 0 */
};

struct exec_reader_input {
    struct exec_buffers *buffers;
    const strings *patterns; /* each is the program's shell-style pattern, then the arguments' */
    size_t pattern_count;
};

/* The helper's main. DATA is a struct exec_reader_input. */
int exec_reader_main(void *data, int channel);
