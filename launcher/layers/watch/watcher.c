#include "launcher/layers/watch/watcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/layers/watch/exec.h"
#include "launcher/layers/watch/writes.h"
#include "policies/watched_calls.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

int watcher_hand_over(int listener, int to_supervisor, int to_init, struct error *err)
{
    int ends[2] = {-1, -1};
    if (to_init >= 0 && channel_open(ends) < 0)
        return fail_errno(err, "L7: cannot open a channel");
    SCOPED_FD supervisors = ends[0];
    SCOPED_FD inits = ends[1];
    if (to_init >= 0 && (fcntl(supervisors, F_SETFL, O_NONBLOCK) < 0 ||
                         channel_send_fds(to_init, "", 1, &inits, 1) < 0))
        return fail_errno(err, "L3: cannot reach init");
    if (channel_send_fds(to_supervisor, "", 1, (int[]){listener, supervisors},
                         to_init >= 0 ? 2 : 1) < 0)
        return fail_errno(err, "L7: cannot reach the supervisor");
    return 0;
}

bool watcher_attach(struct watcher *watcher, int channel)
{
    char message[2];
    int fds[2];
    if (!watcher->is_awaited ||
        recv(channel, message, sizeof message, MSG_PEEK | MSG_DONTWAIT) != 1 ||
        channel_receive_fds(channel, message, 1, fds, COUNT(fds)) < 0)
        return false;
    watcher->is_awaited = false;
    watcher->listener = fds[0];
    watcher->init = fds[1];
    /* From Linux 6.6, caller and supervisor can take turns on one CPU, which is much quicker. */
    (void)ioctl(watcher->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return true;
}

/* Returns 0 to let it go ahead, or the errno for it to fail with. */
static int judge_exec(const struct watcher *watcher, struct seccomp_notif *call,
                      struct event *event)
{
    SCOPED(pool_free) struct pool pool = {0};
    int problem = exec_read(&pool, call, event);
    /* While the call still waits, the number cannot have passed to another process. */
    if (ioctl(watcher->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return EINTR;
    if (problem == ENOENT)
        return ENOENT;
    bool admitted = watcher->admit(watcher->context, event);
    return problem ? problem : admitted ? 0 : EPERM;
}

static const struct watched_call *find_watched(int number)
{
    for (const struct watched_call *call = watched_calls; call->name; call++) {
        if (call->number == number)
            return call;
    }
    return NULL;
}

void watcher_serve(struct watcher *watcher, short readiness)
{
    struct seccomp_notif call = {0};
    if (!(readiness & POLLIN)) {
        if (readiness & POLLHUP) /* no process is left to call */
            fd_close(&watcher->listener);
        return;
    }
    if (ioctl(watcher->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;

    struct event event = {.at_ns = event_clock(), .process = (pid_t)call.pid};
    struct seccomp_notif_resp answer = {.id = call.id, .error = -EAGAIN};
    const struct watched_call *refused = find_watched(call.data.nr);
    if (refused) {
        event.kind = EVENT_SYSCALL;
        event.denied = true;
        event.subject = refused->name;
        event.reason = refused->group;
        (void)watcher->admit(watcher->context, &event);
        answer.error = -refused->code;
    } else if (call.data.nr == SYS_execve || call.data.nr == SYS_execveat) {
        answer.error = -judge_exec(watcher, &call, &event);
        answer.flags = answer.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    } else if (call_writes_a_name(call.data.nr)) {
        if (watcher->claims)
            claim_call(watcher, &call);
        answer = (struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    } else if (channel_send_fds(watcher->init, &call, sizeof call, &watcher->listener, 1) == 0) {
        return;
    }
    /* Unanswered, it would wait for ever. With no listener, it and all that follow fail. */
    if (TEMP_FAILURE_RETRY(ioctl(watcher->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer)) < 0 &&
        errno != ENOENT)
        fd_close(&watcher->listener);
}

void watcher_close(struct watcher *watcher)
{
    fd_close(&watcher->listener);
    fd_close(&watcher->init);
}
