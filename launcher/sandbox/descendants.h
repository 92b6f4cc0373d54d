/* Finds the processes beneath one, through /proc. */
#pragma once

#include <sys/types.h>

#include "common/pool.h"

typedef LIST(pid_t) process_ids;

struct descendant {
    pid_t id;
    pid_t parent;
    int folder; /* in /proc: a handle that no later owner of the number inherits */
    process_ids threads;
};

typedef void descendant_visitor(void *context, const struct descendant *process);

/* Visits parents before their children, and not ROOT itself. Returns false if a process ended or
 * moved under its feet; that, or a fork meanwhile, may make it miss one. */
bool descendants_visit(pid_t root, descendant_visitor *visit, void *context);

/* The same, for a visitor that stops a process and does not end it. The one found last comes next,
 * as one that keeps forking and exiting would be gone once all its elders had had their turn. */
bool descendants_chase(pid_t root, descendant_visitor *hold, void *context);

/* Those of the caller, which is a subreaper in a sandbox with no pid namespace. */
void descendants_signal(int signal_number);

/* Kills and reaps until there is no child left. */
void descendants_end(void);

/* Returns 0 if it has none. */
pid_t process_first_child(pid_t id);

/* These return -1 if the process is gone. */
int process_open(pid_t id);
pid_t process_parent(int folder);
int process_last_cpu(int folder);
/* Its one-letter state, or 0. */
char process_state(int folder);
void process_signal(int folder, int signal_number);
