#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/process.h"
#include "launcher/engine/session/session.h"
#include "launcher/engine/state.h"

enum {
    BACKLOG = 128,
    MAX_CALLERS = 64,
    OPEN_SLOTS = MAX_CALLERS / 2, /* the rest are kept for callers that pass check_caller */
};

struct control_caller {
    int fd; /* -1 in a free slot */
    struct watch watch;
};

static void handle_ready(void *run, uint32_t events)
{
    (void)events;
    (void)control_serve(run);
}

int control_open(struct run *run, struct error *err)
{
    struct control *control = &run->control;
    const struct run_dir *dir = &run->context.run_dir;
    struct sockaddr_un address = control_address(dir->fd);
    control->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (control->listener < 0 ||
        bind(control->listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(control->listener, BACKLOG) < 0 || label_write(dir->fd, &run->context.label) < 0)
        return fail_errno(err, "cannot make the operator's socket in %s", dir->path);
    control->watch = (struct watch){.handle = handle_ready, .data = run};
    loop_watch(&run->loop, &control->watch, control->listener, EPOLLIN);
    return 0;
}

static bool shares_user_namespace(int process)
{
    struct stat ours;
    struct stat theirs;
    if (stat("/proc/self/ns/user", &ours) < 0)
        return errno == ENOENT; /* a kernel without user namespaces */
    return fstatat(process, "ns/user", &theirs, 0) == 0 && ours.st_ino == theirs.st_ino;
}

/* The socket is masked in every sandbox that confines files and has the same state directory. This
 * check stops the others. */
static int check_caller(struct context *context, int caller, int *caller_id, struct error *err)
{
    struct ucred peer = {0};
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return fail_errno(err, "it cannot tell who is calling");
    errno = 0;
    *caller_id = peer.pid;
    SCOPED_FD process = process_open(peer.pid);
    if (process < 0 || (peer.uid != geteuid() && peer.uid != 0) ||
        !shares_user_namespace(process) || sandbox_call(context->sandbox, holds_process, process))
        return errno == EMFILE || errno == ENFILE || errno == ENOMEM
                   ? fail_errno(err, "it cannot tell who is calling")
                   : fail(err, "it takes orders only from its own user, outside any sandbox");
    return 0;
}

static int grant(struct context *context, struct grant wanted, struct error *err)
{
    modules_each(instance, context, grant) {
        int granted = instance->module->grant(instance->self, context, &wanted, err);
        if (granted != 0)
            return granted;
    }
    return fail(err, "only a run that was started with --ask takes this");
}

static int perform(struct run *run, const struct control_request *request, struct error *err)
{
    struct context *context = &run->context;
    switch (request->verb) {
    case VERB_KILL:
        run->is_dismissed = true;
        context_kill(context, REASON_OPERATOR);
        return 0;
    case VERB_FREEZE:
        if (context_freeze(context, FREEZE_TIMEOUT_MS, &(int64_t){0}, err) == 0)
            return 0;
        error_prepend(err, "the freeze may not hold");
        return fail_advise(err, "'astbox kill %s' is certain", context->label.id);
    case VERB_RESUME:
        context_resume(context);
        attachment_resume(run);
        return 0;
    case VERB_REVOKE:
        context_revoke(context);
        return 0;
    case VERB_ALLOW:
        return grant(context, (struct grant){GRANT_HOST, request->argument}, err);
    case VERB_ALLOW_READ:
        return grant(context, (struct grant){GRANT_READ, request->argument}, err);
    case VERB_APPROVE:
        return grant(context, (struct grant){GRANT_ANSWER, request->argument}, err);
    case VERB_EXEC:
    case VERB_STOP:
        return session_check(run->session, context, request->verb, err);
    case VERB_ATTACH:
        return attachment_check(run, err);
    default:
        return 0;
    }
}

static void answer(const struct context *context, int caller, const struct error *failure)
{
    struct control_reply reply;
    memset(&reply, 0, sizeof reply); /* the padding too, as it leaves this process */
    reply.version = CONTROL_VERSION;
    reply.failed = failure != NULL;
    if (failure) {
        error_set(&reply.error, failure->kind, 0, "%s", failure->text);
    } else {
        reply.is_frozen = context->is_frozen;
        reply.is_revoked = context->is_revoked;
        reply.trips = context->responses;
        reply.fingerprint = fingerprint_format(&context->verdict.score);
    }
    (void)channel_send(caller, &reply, sizeof reply);
}

static void emit_request(struct context *context, const struct control_request *request,
                         int caller_id, const struct error *failure)
{
    SCOPED(buf_free) struct buf what = {0};
    buf_format(&what, "%s%s%s", verb_name(request->verb), *request->argument ? " " : "",
               request->argument);
    context_emit(context, &(struct event){EVENT_OPERATOR, failure != NULL, event_clock(), caller_id,
                                          what.data, .reason = failure ? failure->text : NULL});
}

/* Takes a request that came too early out of the loop, and leaves it to be read later. */
static bool defer_request(struct run *run, struct control_caller *caller)
{
    struct control_request request;
    if (run->context.phase >= PHASE_RUNNING)
        return false;
    ssize_t length = recv(caller->fd, &request, sizeof request, MSG_PEEK);
    if (length < 0 && errno == EAGAIN) /* a second read could find one that has not been checked */
        return true;
    if (length != sizeof request || request.verb == VERB_KILL)
        return false;
    loop_watch(&run->loop, &caller->watch, -1, 0);
    return true;
}

static bool serve_caller(struct run *run, struct control_caller *slot)
{
    struct context *context = &run->context;
    struct control_request request;
    if (slot->fd < 0 || defer_request(run, slot))
        return false;
    int received = channel_receive(slot->fd, &request, sizeof request);
    if (received < 0 && errno == EAGAIN)
        return false;
    loop_watch(&run->loop, &slot->watch, -1, 0);
    SCOPED_FD caller = fd_take(&slot->fd);

    struct error err;
    if (received < 0 || request.version != CONTROL_VERSION || request.verb >= VERB_COUNT ||
        !memchr(request.argument, 0, sizeof request.argument)) {
        if (received < 0 && errno != EBADMSG)
            error_set(&err, ERROR_FAILED, errno, "it cannot read the request");
        else
            error_set(&err, ERROR_FAILED, 0, "it was started by another version of astbox");
        answer(context, caller, &err);
        return false;
    }
    int caller_id = 0;
    bool failed =
        check_caller(context, caller, &caller_id, &err) < 0 || perform(run, &request, &err) < 0;
    bool is_for_session = !failed && (request.verb == VERB_EXEC || request.verb == VERB_STOP);
    if (request.verb != VERB_STATUS && !is_for_session)
        emit_request(context, &request, caller_id, failed ? &err : NULL);
    if (request.verb == VERB_KILL && !failed)
        list_add(context->pool, run->control.killers, fd_take(&caller));
    else
        answer(context, caller, failed ? &err : NULL);
    if (is_for_session)
        session_admit(run->session, request.verb, fd_take(&caller), caller_id);
    else if (request.verb == VERB_ATTACH && !failed)
        attachment_admit(run, fd_take(&caller));
    return request.verb != VERB_STATUS;
}

/* Returns whether there was a caller. */
static bool accept_caller(struct run *run)
{
    struct control *control = &run->control;
    SCOPED_FD fd = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return false;
    size_t slot = 0;
    while (slot < control->callers.count && control->callers.items[slot]->fd >= 0)
        slot++;
    /* Otherwise a workload could keep the operator out, by connecting and sending nothing. */
    if (slot >= MAX_CALLERS ||
        (slot >= OPEN_SLOTS && check_caller(&run->context, fd, &(int){0}, &(struct error){0}) < 0))
        return true;
    struct pool *pool = run->context.pool;
    if (slot == control->callers.count)
        list_add(pool, control->callers, pool_alloc(pool, sizeof(struct control_caller)));
    struct control_caller *caller = control->callers.items[slot];
    *caller = (struct control_caller){fd_take(&fd), {.handle = handle_ready, .data = run}};
    loop_watch(&run->loop, &caller->watch, caller->fd, EPOLLIN);
    return true;
}

bool control_serve(struct run *run)
{
    bool has_served = false;
    bool is_new = true;
    for (int accepted = 0; is_new && accepted < MAX_CALLERS; accepted++) {
        is_new = accept_caller(run);
        list_each(caller, run->control.callers)
            has_served |= serve_caller(run, *caller);
    }
    return has_served;
}

/* The killers' connections stay open until astbox exits, so that they can wait for its clean-up. */
void control_close(struct run *run)
{
    struct control *control = &run->control;
    loop_close_fd(&run->loop, &control->watch, &control->listener);
    list_each(caller, control->callers)
        loop_close_fd(&run->loop, &(*caller)->watch, &(*caller)->fd);
    list_each(killer, control->killers)
        answer(&run->context, *killer, NULL);
    control->killers.count = 0;
}
