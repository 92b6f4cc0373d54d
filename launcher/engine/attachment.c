/* The supervisor's end of control/attach_protocol.h. It never waits for a client while the command
 * runs, so a new one can always take over from one whose terminal has stalled. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/helper.h"
#include "launcher/core/state/endings.h"
#include "launcher/engine/control/attach_protocol.h"
#include "launcher/engine/state.h"

enum {
    DONE_WAIT_MS = 1000 /* for the client to show the ending, before that is stored as well */
};

static struct attach_notice notice_of(const struct run *run, enum attach_notice_kind kind)
{
    struct attach_notice notice;
    memset(&notice, 0, sizeof notice); /* the padding too, as it leaves this process */
    notice.kind = kind;
    (void)snprintf(notice.id, sizeof notice.id, "%s", run->context.label.id);
    return notice;
}

static void notify(const struct run *run, enum attach_notice_kind kind, int fd)
{
    struct attach_notice notice = notice_of(run, kind);
    if (run->client >= 0)
        (void)channel_send_fds(run->client, &notice, sizeof notice, &fd, fd >= 0);
}

static void drop_client(struct run *run)
{
    struct context *context = &run->context;
    loop_close_fd(&run->loop, &run->client_watch, &run->client);
    terminal_server_unshare(tty_server(context));
    (void)file_create(context->run_dir.fd, RUN_DETACHED_FILE, 0600, "", 0);
}

static void suspend(struct run *run)
{
    bool is_held = signals_suspend_workload(run);
    terminal_server_flush(tty_server(&run->context));
    notify(run, is_held ? NOTICE_SUSPENDED : NOTICE_NOT_SUSPENDED, -1);
}

static void handle_client(void *data, uint32_t events)
{
    struct run *run = data;
    struct attach_request request;
    (void)events;
    if (channel_receive(run->client, &request, sizeof request) < 0) {
        if (errno != EAGAIN)
            drop_client(run);
    } else if (request.kind == ATTACH_SUSPEND) {
        suspend(run);
    } else if (request.kind == ATTACH_CONTINUE) {
        signals_continue_workload(run);
    } else if (request.kind == ATTACH_SIGNAL || request.kind == ATTACH_KEY_SIGNAL) {
        signals_deliver(run, request.signal_number, request.kind == ATTACH_KEY_SIGNAL);
    }
}

void attachment_admit(struct run *run, int client)
{
    struct context *context = &run->context;
    SCOPED_FD connection = client;
    struct attach_notice notice = notice_of(run, NOTICE_TERMINAL);
    int fds[SHARED_FD_COUNT];
    notify(run, NOTICE_TAKEN_OVER, -1);
    loop_close_fd(&run->loop, &run->client_watch, &run->client);
    if (fcntl(connection, F_SETFL, O_NONBLOCK) < 0 ||
        terminal_server_share(tty_server(context), &notice.terminal, fds) < 0) {
        drop_client(run);
        return;
    }
    /* If this fails, the client has gone, and the loop will say so. */
    (void)channel_send_fds(connection, &notice, sizeof notice, fds, COUNT(fds));
    fd_close(&fds[SHARED_OUTPUT]);
    run->client = fd_take(&connection);
    run->client_watch = (struct watch){.handle = handle_client, .data = run};
    loop_watch(&run->loop, &run->client_watch, run->client, EPOLLIN);
    (void)unlinkat(context->run_dir.fd, RUN_DETACHED_FILE, 0);
    attachment_resume(run);
    if (context->sandbox->has_ended) /* the run lingers */
        attachment_end_output(run);
}

void attachment_start(struct run *run)
{
    if (!tty_server(&run->context))
        return;
    helper_become_daemon();
    (void)file_create(run->context.run_dir.fd, RUN_DETACHABLE_FILE, 0600, "", 0);
    attachment_admit(run, fd_take(&run->client));
}

int attachment_check(const struct run *run, struct error *err)
{
    if (tty_server(&run->context))
        return 0;
    return fail(err,
                "it was not started on a terminal with --detachable; 'astbox shell %s' opens "
                "a shell beside it",
                run->context.label.id);
}

void attachment_resume(struct run *run)
{
    if (run->context.is_suspended && tty_server(&run->context))
        signals_continue_workload(run);
}

void attachment_hang_up(struct run *run)
{
    notify(run, NOTICE_DETACHED, -1);
    drop_client(run);
}

void attachment_end_output(struct run *run)
{
    if (!tty_server(&run->context))
        return;
    SCOPED_FD unsent = terminal_server_end_output(tty_server(&run->context));
    notify(run, NOTICE_COMMAND_ENDED, unsent);
}

void attachment_stop(struct run *run)
{
    if (!tty_server(&run->context))
        return;
    attachment_end_output(run);
    terminal_server_finish(tty_server(&run->context));
    loop_watch(&run->loop, &run->client_watch, -1, 0);
}

static bool client_is_done(int client)
{
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + DONE_WAIT_MS;
    struct attach_request request = {0};
    while (request.kind != ATTACH_DONE) {
        int64_t left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
        if (left_ms <= 0 || !fd_wait(client, POLLIN, (int)left_ms) ||
            channel_receive(client, &request, sizeof request) < 0)
            return false;
    }
    return true;
}

void run_deliver_ending(struct run *run, int exit_code)
{
    const struct context *context = &run->context;
    const struct terminal_server *server = tty_server(context);
    const struct terminal_ending *left = server ? terminal_server_ending(server) : NULL;
    if (!left || !left->recent_output) /* the command never started */
        return;
    struct attach_notice notice = notice_of(run, NOTICE_RUN_ENDED);
    notice.exit_code = exit_code;
    if (run->client >= 0 &&
        channel_send_fds(run->client, &notice, sizeof notice, &left->messages, 1) == 0 &&
        client_is_done(run->client))
        return;
    SCOPED(buf_free) struct buf messages = {0};
    (void)fd_read_written(left->messages, 0, &messages);
    ending_store(context->host->state, &context->label,
                 &(struct ending){exit_code, left->recent_output, buf_text(&messages)});
}
