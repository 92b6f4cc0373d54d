/* A trapped call, and the thread that waits in it. Another thread may change its memory at any
 * time, so each argument is read once. */
#pragma once

#include <errno.h>

#include "programs/writes/protocol.h"

enum operation {
    OP_OPEN,
    OP_MKDIR,
    OP_MKNOD,
    OP_SYMLINK,
    OP_BIND,
    OP_LINK,
    OP_RENAME,
    OP_UNLINK,
    OP_ACCESS,
    /* The rest change a file that exists. */
    OP_TRUNCATE,
    OP_CHMOD,
    OP_CHOWN,
    OP_TIMES,
    OP_SET_ATTRIBUTE,
    OP_REMOVE_ATTRIBUTE,
    OP_COUNT,
};

/* What a handler makes of a call. */
enum answer {
    ANSWER_FAILED = -1, /* with errno */
    ANSWER_DONE,
    ANSWER_PASS,  /* it is left to the kernel */
    ANSWER_LATER, /* it would block, and is tried again */
};

struct operand {
    int base;
    const char *path; /* NULL if the call is about the descriptor BASE */
};

/* What is kept from one call to the next. */
struct thread_status {
    uint32_t thread;
    int umask; /* -1 if the status could not be read */
    bool is_alone;
    int64_t read_ms;
};

struct callers {
    int proc;
    uint32_t thread; /* the last whose status was read */
    int status;      /* its file in /proc, or -1 */
    struct thread_status statuses[16];
    int64_t umask_call_ms; /* when any thread last called umask */
};

/* Where a call would write. */
struct call_target {
    const char *path; /* NULL if that is not known, or its refusal has been reported */
    mode_t type;      /* of what the sandbox has there, or 0 */
    bool is_in_tree;
    bool is_covered;
    bool lacks_dir;
};

struct call {
    struct pool pool;
    struct write_broker *broker;
    struct callers *callers;
    const struct seccomp_notif *notification;

    enum operation operation;
    struct operand file;  /* for a link or a rename, the source */
    struct operand other; /* and the destination */
    unsigned flags;
    uint64_t values[3];
    const char *text; /* a link's target, or an attribute's name */
    const void *data; /* an attribute's value, or two struct timespec; may be NULL */

    struct call_target target;
    int opened;              /* what the caller is to be given, or -1 */
    bool is_new_data;        /* that is a new file, and not executable */
    bool is_single_threaded; /* as far as call_umask has found */
};

/* Whether the broker has a handler for that system call. */
bool call_is_write(int number);
/* Fills in the call from its notification. Returns -1 with errno. */
int call_read(struct call *call);

/* Whether the caller's descriptor FD was opened with O_PATH. */
bool call_fd_is_only_a_path(struct call *call, int fd);

/* The rest return -1 or NULL, with errno. */

/* The path of the caller's descriptor FD, or of its working directory. It may be stale. */
const char *call_path_of(struct call *call, int fd);
int call_stat_fd(struct call *call, int fd, struct stat *status);
/* For its inode and its mount. */
int call_statx_fd(struct call *call, int fd, struct statx *found);
/* Opens it with O_PATH. The second duplicates it. */
int call_open_fd(struct call *call, int fd);
int call_take_fd(struct call *call, int fd);
int call_umask(struct call *call);

static inline enum answer answer_error(int code)
{
    errno = code;
    return ANSWER_FAILED;
}
