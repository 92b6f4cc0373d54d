/* What session.c and jobs.c share. */
#pragma once

#include "launcher/engine/session/protocol.h"
#include "launcher/engine/session/session.h"

#define SESSION_COMMAND_ENDED "the run's own command has ended, and the sandbox with it"

enum {
    SESSION_GRACE_MS = 1000 /* between SIGTERM and SIGKILL */
};

enum cancellation {
    CANCEL_NONE,
    CANCEL_TIMEOUT,
    CANCEL_CLIENT_GONE,
};

/* One `astbox exec`. With neither a client nor a command, it is a free slot. */
struct job {
    struct session *session;
    int client; /* or -1 */
    int caller_id;
    struct watch client_watch;
    struct sandbox_job *command; /* NULL before the request, and once it has ended */
    uint64_t number;             /* 0 until the request */
    bool is_answered;
    int status;

    struct timer timer;
    uint64_t timeout_ms;
    int64_t deadline_ns; /* of the time-out, or 0; once it is cancelled, of the next SIGKILL */
    enum cancellation cancellation;
    int kill_rounds;
    const char *failure; /* why its command is out of hand, or NULL */
};

struct session {
    struct pool *pool;
    struct context *context; /* from session_open on */
    int owner;
    struct watch owner_watch;
    int messages;
    off_t shown_bytes; /* how much of them `start` has shown */

    LIST(struct job *) jobs;
    uint64_t jobs_started;
    LIST(int) stoppers; /* connections of `astbox stop`, which wait for the end */

    struct timer stop_timer;
    int64_t stop_ns;     /* when the grace period after a stop ends, or 0 */
    const char *failure; /* why the sandbox had to be ended, or NULL */
};

/* session.c. Ends the sandbox at once, since a command's time limit can no longer be enforced. */
void session_fail(struct session *session, const char *cause);

/* jobs.c. The first takes over CLIENT. */
void job_add(struct session *session, int client, int caller_id);
/* Does nothing the second time. MESSAGE may be NULL. */
void job_answer(struct job *job, int exit_code, enum exit_reason reason, const char *message);
void job_close(struct job *job);
