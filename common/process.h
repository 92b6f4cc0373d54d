/* Finds the processes beneath one, through /proc. */
#pragma once

#include <sys/types.h>

#include "common/pool.h"

typedef LIST(pid_t) process_ids;

struct descendant {
    pid_t id;
    pid_t parent;
    int dir; /* in /proc: a handle that no later owner of the number inherits */
    process_ids threads;
};

typedef void descendant_visitor(void *context, const struct descendant *process);

/* Visits parents before their children, and not ROOT itself. Returns false if a process ended or
 * was reparented during the walk; that, or a fork meanwhile, may make it miss one. */
bool descendants_visit(pid_t root, descendant_visitor *visit, void *context);

/* The same, for a visitor that stops a process and does not end it. The newest comes first, as a
 * process that keeps forking and exiting would be gone once the older ones had been visited. */
bool descendants_visit_newest_first(pid_t root, descendant_visitor *stop, void *context);

/* These two are for the descendants of the caller, which is a subreaper. The second kills and reaps
 * until no child is left but those that IS_SPARED, which may be NULL, chooses. */
void descendants_signal(int signal_number);
void descendants_kill(bool (*is_spared)(pid_t child));
/* The same with none spared, where one may have become another user. Returns whether all ended. */
bool descendants_kill_within(int timeout_ms);

/* The caller's own number, and whether ID is the caller or one of its descendants. */
int process_own_id(void);
bool process_is_own(pid_t id);

/* These return -1 if the process is gone. The first opens its directory in /proc. The second opens
 * a pidfd, which process_signal takes too, and which is readable once the process has ended. */
int process_open(pid_t id);
int process_open_handle(pid_t id);
pid_t process_parent(int dir);
int process_last_cpu(int dir);
/* Its one-letter state, or 0. */
char process_state(int dir);
void process_signal(int dir, int signal_number);
/* Whether ANCESTOR is above it. In doubt, it is. */
bool process_descends_from(int dir, pid_t ancestor);
