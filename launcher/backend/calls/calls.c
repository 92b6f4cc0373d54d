#include "launcher/backend/calls/calls.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/listener.h"
#include "launcher/backend/calls/exec.h"
#include "policies/watched_calls.h"

struct calls {
    struct loop *loop;
    bool (*decide)(void *data, struct event *event);
    void *data;
    int listener;
    struct watch watch;
    int forwards;
    struct exec_reader exec_reader;
};

/* Returns 0 to let it go ahead, or the errno for it to fail with. */
static int decide_exec(struct calls *calls, struct caller *caller, struct event *event)
{
    SCOPED(pool_free) struct pool pool = {0};
    int problem = exec_read(&pool, &calls->exec_reader, calls->loop, caller, event);
    if (!caller_is_waiting(caller))
        return EINTR;
    if (problem == ENOENT)
        return ENOENT;
    bool is_allowed = calls->decide(calls->data, event);
    return problem ? problem : is_allowed ? 0 : EPERM;
}

static void stop_listening(struct calls *calls)
{
    loop_close_fd(calls->loop, &calls->watch, &calls->listener);
    fd_close(&calls->forwards);
}

static void handle_call(void *data, uint32_t events)
{
    struct calls *calls = data;
    struct seccomp_notif call = {0};
    if (!(events & EPOLLIN)) {
        if (events & EPOLLHUP) /* no process is left to call */
            stop_listening(calls);
        return;
    }
    if (calls->forwards < 0 ? ioctl(calls->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0
                            : channel_receive(calls->forwards, &call, sizeof call) < 0) {
        if (calls->forwards >= 0)
            stop_listening(calls);
        return;
    }

    struct caller caller;
    caller_init(&caller, calls->listener, &call);
    struct event event = {.at_ns = event_clock(), .process = (int)call.pid};
    struct seccomp_notif_resp answer = {.id = call.id, .error = -EAGAIN};
    const struct watched_call *refused = watched_call_of(call.data.nr);
    if (refused) {
        event.kind = EVENT_SYSCALL;
        event.denied = true;
        event.subject = refused->name;
        event.reason = refused->group;
        (void)calls->decide(calls->data, &event);
        answer.error = -refused->code;
    } else if (call.data.nr == SYS_execve || call.data.nr == SYS_execveat) {
        answer.error = -decide_exec(calls, &caller, &event);
        answer.flags = answer.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    }
    /* An unanswered call would wait for ever. */
    if (TEMP_FAILURE_RETRY(ioctl(calls->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer)) < 0 &&
        errno != ENOENT) {
        struct error err;
        error_set(&err, ERROR_FAILED, errno, "cannot answer a trapped call");
        loop_fail(calls->loop, &err);
    }
}

struct calls *calls_open(const struct sandbox_request *request, int listener, int forwards)
{
    struct calls *calls = pool_alloc(request->pool, sizeof *calls);
    *calls = (struct calls){
        .loop = request->loop,
        .decide = request->decide,
        .data = request->data,
        .listener = listener,
        .watch = {handle_call, .data = calls},
        .forwards = forwards,
    };
    (void)listener_wake_on_one_cpu(listener);
    loop_watch(calls->loop, &calls->watch, forwards < 0 ? listener : forwards, EPOLLIN);
    struct error err;
    if ((request->spec->traps & TRAP_EXEC) &&
        exec_reader_start(&calls->exec_reader, request->spec, &err) < 0)
        loop_fail(calls->loop, &err);
    return calls;
}

void calls_close(struct calls **calls)
{
    if (!*calls)
        return;
    stop_listening(*calls);
    exec_reader_stop(&(*calls)->exec_reader);
    *calls = NULL;
}
