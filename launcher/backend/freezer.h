/* Holds every thread of a sandbox still, with no cgroup and no privilege.
 *
 * SIGSTOP would not do: a workload can arrange a SIGCONT beforehand, from a timer for one. So each
 * thread is seized with ptrace, whose stop only the tracer can end. The tracer is a thread of the
 * supervisor, since Yama admits only an ancestor, and since a tracee that is killed must be reaped
 * even while the supervisor waits for something else. Init is left running, to keep the deadline.
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct freezer;

/* Starts on the processes beneath INIT. Returns NULL if it cannot. */
struct freezer *freezer_start(pid_t init, pid_t exec_server, struct error *err);

/* Waits until all are held, and sets *STILL_NS to when the last one stopped. It fails if that takes
 * too long, or if one cannot be traced; such a one gets SIGSTOP, again and again. */
int freezer_await(struct freezer *freezer, int milliseconds, int64_t *still_ns, struct error *err);

/* Lets them go on as they were, and frees *FREEZER, which may be NULL. */
void freezer_release(struct freezer **freezer);
