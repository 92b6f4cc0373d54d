/* Gives the caller a descriptor that the broker has opened. */
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listener.h"
#include "programs/writes/broker.h"

static long add_descriptor(const struct call *call, unsigned flags)
{
    struct seccomp_notif_addfd request = {call->notification->id, flags, (unsigned)call->opened,
                                          .newfd_flags = call->flags & O_CLOEXEC};
    return TEMP_FAILURE_RETRY(
        ioctl(call->broker->request.listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request));
}

/* The caller has to run to take a descriptor, and the kernel wakes it on an idle CPU. That costs
 * more than making the file, so both stay on this one meanwhile. The caller cannot tell: only a
 * fatal signal ends its wait, and it has no other thread. */
static long add_descriptor_on_this_cpu(const struct call *call)
{
    pid_t thread = (pid_t)call->notification->pid;
    int cpu = sched_getcpu();
    cpu_set_t theirs;
    cpu_set_t ours;
    cpu_set_t here;
    if (cpu < 0 || sched_getaffinity(thread, sizeof theirs, &theirs) < 0 ||
        sched_getaffinity(0, sizeof ours, &ours) < 0 || !CPU_ISSET(cpu, &theirs))
        return add_descriptor(call, 0);
    CPU_ZERO(&here);
    CPU_SET(cpu, &here);
    (void)sched_setaffinity(thread, sizeof here, &here);
    (void)sched_setaffinity(0, sizeof here, &here);
    long fd = add_descriptor(call, 0);
    int code = errno;
    (void)sched_setaffinity(thread, sizeof theirs, &theirs);
    (void)sched_setaffinity(0, sizeof ours, &ours);
    errno = code;
    return fd;
}

static bool can_keep_to_one_cpu(const struct call *call)
{
    return call->broker->shares_cpu && call->is_single_threaded;
}

bool handover_with_answer(const struct call *call)
{
    return call->is_new_data && !can_keep_to_one_cpu(call) &&
           add_descriptor(call, SECCOMP_ADDFD_FLAG_SEND) >= 0;
}

long handover_before_answer(struct call *call)
{
    long fd =
        can_keep_to_one_cpu(call) ? add_descriptor_on_this_cpu(call) : add_descriptor(call, 0);
    fd_close(&call->opened);
    return fd;
}
