/* One sandbox, from plan to clean-up:
 *
 *     run_new → run_prove → (if the verdict is yes) run_command → run_finish
 *
 * run_finish must follow run_prove, whatever that returned. A second call does nothing. */
#pragma once

#include "launcher/core/context.h"

struct run;
struct session;

struct run_options {
    struct pool *pool;
    const struct host *host;
    const struct profile *profile;
    char *const *command;    /* NULL to prove and no more */
    const char *name;        /* may be NULL */
    struct session *session; /* NULL unless the sandbox is to have no command of its own */
    const int *client;       /* NULL unless it is detachable: the connection of its first client */
    void (*print)(const char *format, ...) PRINTF(1, 2);
    bool is_quiet;
    bool is_reported;
    bool is_drill;
};

struct run *run_new(const struct run_options *options);
struct context *run_context(struct run *run);
/* Every run has one, for the commands of `astbox exec`. */
struct session *run_session(struct run *run);

/* planning.c. Writes the plan and the spec, and changes nothing on the host. It is all that `astbox
 * plan` needs, and the first step of run_prove. */
int run_plan(struct context *context, struct error *err);

/* For the witness of an external sandbox. CONTEXT's view then lists all that there is to reach from
 * its profile's workspace. */
int run_find_probe_paths(struct context *context, struct error *err);

/* recover.c. Finishes the work of the runs whose supervisors were killed. */
void recover_killed_runs(struct context *context);

/* prove.c. Plans, builds and probes. 0 means that there is a verdict, and not that it is a yes. */
int run_prove(struct run *run, struct error *err);

/* serve.c. Lets the command start, and returns when nothing is left of it. */
void run_command(struct run *run);

void run_finish(struct run *run);

/* attachment.c. For a detachable run, once all has been said: gives its closing messages and its
 * status to the client, or else stores them. */
void run_deliver_ending(struct run *run, int exit_code);
