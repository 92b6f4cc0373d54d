/* What the two back ends that run on this machine's kernel share. There are three processes,
 * and the write broker:
 *
 *   supervisor  stays on the host, with the caller's privilege. It is also the witness.
 *   init        a copy of the supervisor, pid 1 inside. It builds the sandbox, gives up every
 *               privilege, and then only reaps, passes on signals, and ends when told to or when
 *               the supervisor is gone. When it ends, everything inside ends.
 *   command     init's child. It takes on the last restrictions, runs the probe, and waits. If
 *               the supervisor agrees, that same process executes the command. A copy of it stays
 *               on as the exec server.
 *
 * confine/protocol.h lists the channels between them. */
#pragma once

#include "common/helper.h"
#include "launcher/backend/waiters.h"
#include "launcher/confine/protocol.h"

enum {
    OUTPUT_COUNT = OUTPUT_STAGE + 1
};

struct local_sandbox {
    struct sandbox base;
    struct sandbox_request request;
    pid_t init;        /* 0 until it has started, and once it has been waited for */
    int init_status;   /* as waitpid gave it */
    pid_t exec_server; /* or 0 */
    size_t tree_count; /* the spec may gain mounts later */
    int *trees;        /* these two are those of `struct inside` */
    int stage_tree;
    int cache_tree;
    int *broker_trees; /* for each brokered mount, the same tree, writable */
    struct helper broker;
    struct init_channels channels;
    struct watch control_watch;
    struct watch proving_watch; /* until the probe has reported */
    int outputs[OUTPUT_COUNT];  /* received and not yet taken, or -1 */
    /* From when the probe has reported. The namespace, if any, keeps the mounts alive. */
    int root;
    int mounts;
    struct calls *calls;
    struct freezer *freezer;
};

static inline struct local_sandbox *local_of(struct sandbox *sandbox)
{
    return (struct local_sandbox *)sandbox;
}

/* local.c. The parts of `create`. */
struct local_sandbox *local_new(const struct backend *backend,
                                const struct sandbox_request *request);
int local_start_init(struct local_sandbox *local, struct error *err);
void local_close_trees(struct local_sandbox *local);

/* The rest are operations of core/backend.h. */

void local_explain(struct sandbox *sandbox, struct error *err);
int local_probe(struct sandbox *sandbox, const struct canaries *canaries, int handle);
int local_exec(struct sandbox *sandbox);
int local_listen(struct sandbox *sandbox);
int local_connect(struct sandbox *sandbox);
int local_take_output(struct sandbox *sandbox, enum sandbox_output output);
int local_open_path(struct sandbox *sandbox, const char *path, int flags);
void local_signal(struct sandbox *sandbox, enum signal_target target, int signal_number);
int local_freeze(struct sandbox *sandbox, int timeout_ms, int64_t *still_ns, bool *is_held,
                 struct error *err);
void local_thaw(struct sandbox *sandbox);
void local_destroy(struct sandbox *sandbox);

/* processes.c */
bool local_holds_file(struct sandbox *sandbox, const struct mount *mask);
bool local_holds_process(struct sandbox *sandbox, int process);
bool local_is_in_cgroups(struct sandbox *sandbox);
json_t *local_list_processes(struct sandbox *sandbox);

/* jobs.c. The first has the kernel say who sent each later message. */
int local_ask_for_senders(int channel);
int local_await_exec_server(struct local_sandbox *local, struct error *err);
/* 0 once it has ended, as its number may then be another's. */
pid_t local_exec_server(const struct local_sandbox *local);
int local_open_session(struct sandbox *sandbox, struct error *err);
struct sandbox_job *local_start_job(struct sandbox *sandbox, const struct job_request *request);
void local_signal_job(struct sandbox_job *job, enum signal_target target, int signal_number);
void local_wake_job(struct sandbox_job *job);
void local_release_job(struct sandbox_job *job);
void local_drain(struct sandbox *sandbox, int pipe);
bool local_is_idle(struct sandbox *sandbox);

/* Those that are the same in both back ends. */
#define LOCAL_OPERATIONS                                                                          \
    .explain = local_explain, .probe = local_probe, .exec = local_exec, .listen = local_listen,   \
    .connect = local_connect, .take_output = local_take_output, .open_path = local_open_path,     \
    .holds_file = local_holds_file, .holds_process = local_holds_process,                         \
    .is_in_cgroups = local_is_in_cgroups, .list_processes = local_list_processes,                 \
    .open_session = local_open_session, .start_job = local_start_job,                             \
    .signal_job = local_signal_job, .wake_job = local_wake_job, .release_job = local_release_job, \
    .drain = local_drain, .is_idle = local_is_idle, .awaits_input = waiters_exist,                \
    .signal = local_signal, .freeze = local_freeze, .thaw = local_thaw
