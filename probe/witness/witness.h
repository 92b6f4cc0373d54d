/* The witness stays outside the sandbox, places canaries for the probe to try, and tries them
 * itself. That shows whether an attempt failed because of the sandbox, or would have anyway. */
#pragma once

#include "common/error.h"
#include "common/loop.h"
#include "probe/probe.h"

enum {
    WITNESS_LISTENER_COUNT = 4
};

struct witness_client {
    const struct witness *witness;
    int fd;
    struct watch watch;
};

struct witness {
    struct canaries canaries;
    int dir; /* borrowed */
    int private_file_handle;
    int listeners[WITNESS_LISTENER_COUNT]; /* TCP, UDP, an abstract socket, and one with a path */
    void *shared_memory;
    const struct cgroup_map *cgroups; /* its own, if the caller has just read them; or NULL */

    char route_secret[sizeof CANARY_ROUTE_SECRET_PREFIX + 32]; /* the probe is not told this */
    struct loop *loop;                                         /* NULL unless the upstream runs */
    struct watch listener_watch;
    struct witness_client clients[16];
    size_t client_count;
};

#define WITNESS_UNSET                                                                       \
    {                                                                                       \
        .canaries.inheritable_fd = -1, .dir = -1, .private_file_handle = -1, .listeners = { \
            -1,                                                                             \
            -1,                                                                             \
            -1,                                                                             \
            -1                                                                              \
        }                                                                                   \
    }

/* Creates the canaries that a plan depends on: two variables and a descriptor for the sandbox to
 * inherit or not, and the TCP listener that canary exits lead to. */
int witness_prepare(struct witness *witness, struct error *err);
/* Moves that listener to another port, before the probe has been told of it. */
int witness_pick_port(struct witness *witness, struct error *err);

/* Creates the rest, which can be done while the sandbox is being built. DIR, at PATH, is private
 * to the caller. */
int witness_place_canaries(struct witness *witness, int dir, const char *path, struct error *err);

/* Makes the probe's attempts from outside. */
void witness_attempt(const struct witness *witness, const probe_path_list *paths,
                     struct findings *findings);

/* Drains the listeners. If one was reached since the last call, its check counts as reached,
 * whatever FINDINGS say. */
void witness_check_listeners(const struct witness *witness, struct findings *findings);

/* upstream.c. Has LOOP answer the requests that come through the canary exits. WITNESS must not
 * move until it is stopped, which witness_clear does. */
void witness_start_upstream(struct witness *witness, struct loop *loop);
void witness_stop_upstream(struct witness *witness);

/* Removes every canary. It may be called at any point, and more than once. */
void witness_clear(struct witness *witness);
