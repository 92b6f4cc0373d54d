/* A back end builds a spec, and is the only way to reach what runs in the result.
 *
 *     create → probe → (loop until has_probed) → exec → (loop until has_ended) → destroy
 *
 * A function with no struct error returns -1 and sets errno. */
#pragma once

#include "common/loop.h"
#include "launcher/core/event.h"
#include "launcher/core/exec_request.h"
#include "launcher/core/json.h"
#include "launcher/core/mechanisms.h"
#include "launcher/core/spec.h"
#include "probe/probe.h"

struct sandbox_request {
    struct pool *pool;
    const struct spec *spec;
    const struct spec_fds *fds;
    const probe_path_list *probe_paths; /* for the probe */
    char *const *command;               /* NULL to run only the probe */
    const sigset_t *signal_mask;        /* the command's */
    /* For the command's own process, to say why exec failed. */
    void (*print)(const char *format, ...) PRINTF(1, 2);

    struct loop *loop; /* the back end joins it, and fails it if the sandbox cannot be built */
    /* Gets each trapped call while its process waits. Returns whether an exec may go ahead. */
    bool (*decide)(void *data, struct event *event);
    void *data;
};

/* What a back end has learnt. Its own struct starts with this. */
struct sandbox {
    const struct backend *backend;
    bool has_probed;
    struct findings findings; /* untrusted */
    bool has_ended;           /* nothing is left of the workload, or init was killed */
    bool command_ended;       /* by itself or by a signal, with `status` as waitpid gives it */
    int status;
    bool tried_network; /* it failed, after sending a packet that had nowhere to go */
    bool is_destroyed;
    struct rusage usage; /* of all that was waited for, once it is destroyed */
};

enum signal_target {
    SIGNAL_COMMAND,
    SIGNAL_GROUP, /* the command's process group */
    SIGNAL_ALL,
};

/* Descriptors that init makes for the host's side. */
enum sandbox_output {
    OUTPUT_AUTHORITY, /* the two MOUNT_CERTIFICATES files, empty and open for writing */
    OUTPUT_BUNDLE,
    OUTPUT_STAGE, /* the layers of a stage that is in the scratch space */
};

/* One command of a session, with all that it starts. */
struct sandbox_job;

enum job_event_kind {
    JOB_REFUSED, /* the command could not be started */
    JOB_ENDED,   /* the command itself has ended */
    JOB_EMPTY,   /* and so has all that it started */
    JOB_LOST,    /* its processes can no longer be told from the rest of the workload */
};

struct job_event {
    enum job_event_kind kind;
    int status;         /* for JOB_ENDED, as waitpid gives it */
    struct error error; /* for JOB_REFUSED */
};

struct job_request {
    const int *fds;            /* EXEC_FD_COUNT of them, which stay the caller's */
    unsigned terminal_streams; /* bit N is set if standard stream N is to be the terminal */
    /* It may release the job, and must after JOB_REFUSED or JOB_LOST. */
    void (*notify)(void *data, const struct job_event *event);
    void *data;
};

struct backend {
    const char *name;
    bool (*available)(const struct host *host);
    /* The levels that it builds, sorted by layer and then level. The last has no summary. */
    const struct offer *offers;

    /* Returns while the sandbox is still being built. *SANDBOX is set even on failure. */
    int (*create)(const struct sandbox_request *request, struct sandbox **sandbox,
                  struct error *err);
    /* If the sandbox could not be built, talking to it fails too. This replaces ERR with the cause.
     */
    void (*explain)(struct sandbox *sandbox, struct error *err);
    /* Lets the probe start. HANDLE is a descriptor for it to try, or -1. */
    int (*probe)(struct sandbox *sandbox, const struct canaries *canaries, int handle);
    /* Has the probe's process become the command. */
    int (*exec)(struct sandbox *sandbox);

    /* For a session, in place of `exec`: has that process become the exec server. */
    int (*open_session)(struct sandbox *sandbox, struct error *err);
    /* Returns NULL with errno. */
    struct sandbox_job *(*start_job)(struct sandbox *sandbox, const struct job_request *request);
    void (*signal_job)(struct sandbox_job *job, enum signal_target target, int signal_number);
    /* Continues the processes that start and report on JOB, in case the workload has stopped one.
     */
    void (*wake_job)(struct sandbox_job *job);
    /* What is left of JOB goes on in the background. It works on a destroyed sandbox too. */
    void (*release_job)(struct sandbox_job *job);
    /* Has the sandbox read and discard what background processes write to PIPE. */
    void (*drain)(struct sandbox *sandbox, int pipe);
    /* Whether a session certainly has no process of the workload's left. */
    bool (*is_idle)(struct sandbox *sandbox);

    /* Returns the socket for the next of the spec's listeners. */
    int (*listen)(struct sandbox *sandbox);
    /* Returns a channel. Each byte sent on it is answered with one byte, and with an unconnected
     * TCP socket of the sandbox's network for IPv4 and then for IPv6, as far as there are any. */
    int (*connect)(struct sandbox *sandbox);
    int (*take_output)(struct sandbox *sandbox, enum sandbox_output output);

    /* Opens PATH as the workload sees it, and follows no link. It works from when the probe has
     * reported until the sandbox is destroyed. */
    int (*open_path)(struct sandbox *sandbox, const char *path, int flags);
    /* Mounts a MOUNT_MASK while the command runs. Returns 1, or 0 if one was there already. One
     * with a `source` shows that file or link, and goes on top of any other. */
    int (*add_mount)(struct sandbox *sandbox, const struct mount *mask);
    /* Mounts a read-only MOUNT_BIND, which is the first of MOUNTS, while the command runs. The rest
     * are its masks, and it never shows without them. The spec must have `takes_mounts`. */
    int (*add_tree)(struct sandbox *sandbox, const mount_list *mounts, struct error *err);
    /* Whether a process inside has the file beneath MASK open or mapped, or could get round MASK.
     */
    bool (*holds_file)(struct sandbox *sandbox, const struct mount *mask);
    /* Whether the host's process with this directory in /proc is inside. In doubt, it is. */
    bool (*holds_process)(struct sandbox *sandbox, int process);
    /* Whether init is still in as many cgroups as it was put in. */
    bool (*is_in_cgroups)(struct sandbox *sandbox);
    /* Whether a process waits for input on a pseudo-terminal that has none. PEER is its slave,
     * opened not to block. In doubt the answer is yes, so that no command starves. */
    bool (*awaits_input)(int master, int peer);
    /* For an incident: {"count": N, "processes": [...]}. */
    json_t *(*list_processes)(struct sandbox *sandbox);

    /* SIGKILL for all also wakes an init that has been stopped. */
    void (*signal)(struct sandbox *sandbox, enum signal_target target, int signal_number);
    /* Stops every thread in a way that the workload cannot undo, and sets *STILL_NS to when the
     * last one stopped. Sets *IS_HELD if thaw must follow, which may be so on failure too. */
    int (*freeze)(struct sandbox *sandbox, int timeout_ms, int64_t *still_ns, bool *is_held,
                  struct error *err);
    void (*thaw)(struct sandbox *sandbox);

    /* Ends everything inside, and waits until it is gone. A second call does nothing. */
    void (*destroy)(struct sandbox *sandbox);
    /* Ends the back end's own helpers, which outlast that. May be NULL. */
    void (*release)(struct sandbox *sandbox);
};

/* As in sandbox_call(context->sandbox, signal, SIGNAL_ALL, SIGTERM). */
#define sandbox_call(sandbox, operation, ...) (sandbox)->backend->operation(sandbox, ##__VA_ARGS__)
