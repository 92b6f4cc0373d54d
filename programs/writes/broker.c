/* Receives the trapped calls, and answers them. */
#include "programs/writes/broker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/listener.h"
#include "programs/writes/files.h"
#include "programs/writes/proposals.h"

enum {
    BUSY_TICK_MS = 10,
    IDLE_TICK_MS = JOURNAL_HEARTBEAT_SECONDS * 1000 / 2,
    ANSWER_TICK_MS = 100,
    MAX_WAITING = 256,
};

static enum answer (*const handlers[OP_COUNT])(struct call *call) = {
    [OP_OPEN] = handle_open,
    [OP_MKDIR] = handle_make,
    [OP_MKNOD] = handle_make,
    [OP_SYMLINK] = handle_make,
    [OP_BIND] = handle_make,
    [OP_LINK] = handle_link,
    [OP_RENAME] = handle_rename,
    [OP_UNLINK] = handle_unlink,
    [OP_ACCESS] = handle_access,
    [OP_TRUNCATE] = handle_attributes,
    [OP_CHMOD] = handle_attributes,
    [OP_CHOWN] = handle_attributes,
    [OP_TIMES] = handle_attributes,
    [OP_SET_ATTRIBUTE] = handle_attributes,
    [OP_REMOVE_ATTRIBUTE] = handle_attributes,
};

/* It has a descriptor for each file that the command has open. A lease that is broken raises SIGIO.
 */
static int prepare_process(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    (void)signal(SIGIO, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)umask(0);
    return chdir("/proc/self/fd");
}

struct write_broker *write_broker_open(const struct write_broker_request *request)
{
    struct pool pool = {0};
    struct write_broker *broker = pool_alloc(&pool, sizeof *broker);
    *broker = (struct write_broker){*request, request->rules, pool, .beside_dir = -1};
    broker->supervisor = (struct supervisor){request->links->channel, .pool = &broker->pool};
    broker->callers = (struct callers){open("/proc", O_PATH | O_CLOEXEC), .status = -1};
    if (broker->callers.proc < 0 || prepare_process() < 0 ||
        (request->journal >= 0 && flock(request->journal, LOCK_EX) < 0))
        return NULL;
    broker->waiting.items = pool_alloc(&broker->pool, MAX_WAITING * sizeof *broker->waiting.items);
    policy_open(&broker->policy, request->rules, request->host);
    store_init(&broker->store, request->journal, request->rules->budget, &broker->supervisor);
    broker->tracker = (struct tracker){.store = &broker->store, .inotify = -1};
    attributes_open(broker);
    pointers_open(broker);
    barrier_open(broker);
    beside_open(broker);
    broker->shares_cpu = listener_wake_on_one_cpu(request->listener);
    return broker;
}

static bool is_waiting(const struct call *call)
{
    return ioctl(call->broker->request.listener, SECCOMP_IOCTL_NOTIF_ID_VALID,
                 &call->notification->id) == 0;
}

/* If the call still waits once it is read, its thread's number has not passed to another. */
static enum answer decide(struct call *call)
{
    struct write_broker *broker = call->broker;
    supervisor_check_start(&broker->supervisor);
    if (call_read(call) < 0) {
        bool is_blind = errno == EPERM && !broker->supervisor.has_started;
        if (is_blind && broker->rules->trees.count > 0 && !broker->rules->is_staged)
            write_broker_report_failure(broker->supervisor.channel,
                                        "it cannot read a caller's memory");
        return errno == E2BIG ? ANSWER_FAILED : ANSWER_PASS;
    }
    if (!is_waiting(call))
        return ANSWER_FAILED;
    if (broker->rules->is_staged)
        return call->operation == OP_RENAME ? handle_staged_rename(call) : ANSWER_PASS;
    holds_settle(broker, false);
    return handlers[call->operation](call);
}

static struct seccomp_notif_resp respond(struct call *call, enum answer answer)
{
    const struct write_broker_request *request = &call->broker->request;
    struct seccomp_notif_resp response = {.id = call->notification->id};
    if (answer == ANSWER_PASS && call->operation >= OP_TRUNCATE && request->change_metadata)
        response.error =
            -request->change_metadata(request->data, request->listener, call->notification);
    else if (answer == ANSWER_PASS)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (answer != ANSWER_DONE ||
             (call->opened >= 0 && (response.val = handover_before_answer(call)) < 0))
        response = (struct seccomp_notif_resp){response.id, .error = errno ? -errno : -EIO};
    return response;
}

static int send_response(const struct write_broker *broker, struct seccomp_notif_resp response)
{
    return TEMP_FAILURE_RETRY(
               ioctl(broker->request.listener, SECCOMP_IOCTL_NOTIF_SEND, &response)) < 0 &&
                   errno != ENOENT
               ? -1
               : 0;
}

static bool put_off(struct write_broker *broker, const struct seccomp_notif *notification)
{
    if (broker->waiting.count == MAX_WAITING)
        return false;
    broker->waiting.items[broker->waiting.count++] = *notification;
    return true;
}

static int answer_write(struct write_broker *broker, const struct seccomp_notif *notification)
{
    struct call call = {.broker = broker, &broker->callers, notification, .opened = -1};
    enum answer answer = decide(&call);
    blocked_report_write(&call, answer);
    errno = answer == ANSWER_LATER ? EAGAIN : errno;
    bool is_settled = answer == ANSWER_LATER ? put_off(broker, notification)
                                             : answer == ANSWER_DONE && handover_with_answer(&call);
    int result = is_settled ? 0 : send_response(broker, respond(&call, answer));
    fd_close(&call.opened);
    pool_free(&call.pool);
    return result;
}

/* An exec may have been trapped only for the barrier. */
static int answer_call(struct write_broker *broker, const struct seccomp_notif *notification)
{
    int number = notification->data.nr;
    struct seccomp_notif_resp response = {notification->id, .error = -EAGAIN};
    if (barrier_is_up(broker) && put_off(broker, notification))
        return 0;
    if (call_is_write(number))
        return answer_write(broker, notification);
    int refusal = blocked_refuse_call(broker, number);
    if (refusal)
        return send_response(broker, (struct seccomp_notif_resp){response.id, .error = -refusal});
    if (number == SYS_umask)
        broker->callers.umask_call_ms = clock_ms(CLOCK_MONOTONIC);
    if (number == SYS_umask ||
        ((number == SYS_execve || number == SYS_execveat) && !broker->rules->forwards_execs))
        response =
            (struct seccomp_notif_resp){response.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    else if (channel_send(broker->request.forwards, notification, sizeof *notification) == 0)
        return 0;
    return send_response(broker, response);
}

static int receive(struct write_broker *broker)
{
    struct seccomp_notif notification = {0};
    if (ioctl(broker->request.listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
        return errno == ENOENT || errno == EINTR ? 0 : -1;
    return answer_call(broker, &notification);
}

static int tick(struct write_broker *broker)
{
    writers_check(&broker->tracker, NULL, false);
    holds_settle(broker, true);
    proposals_check(broker);
    store_flush(&broker->store);
    store_heartbeat(&broker->store);
    /* One that must wait again goes back in the list, at or before its place. */
    size_t count = broker->waiting.count;
    broker->waiting.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct seccomp_notif notification = broker->waiting.items[i];
        if (answer_call(broker, &notification) < 0)
            return -1;
    }
    return 0;
}

int write_broker_timeout_ms(const struct write_broker *broker)
{
    if (broker->waiting.count > 0 || broker->store.unwritten.length > 0)
        return BUSY_TICK_MS;
    if (!broker->tracker.open_files && !broker->unsettled)
        return broker->proposals.open ? ANSWER_TICK_MS : -1;
    return broker->checked_ms - broker->active_ms < IDLE_TICK_MS ? BUSY_TICK_MS : IDLE_TICK_MS;
}

int write_broker_serve(struct write_broker *broker, bool has_call)
{
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    if (has_call)
        broker->active_ms = now_ms;
    if (has_call && receive(broker) < 0)
        return -1;
    if (now_ms - broker->checked_ms < BUSY_TICK_MS)
        return 0;
    broker->checked_ms = now_ms;
    return tick(broker);
}

/* The last close of an inotify instance is slow, so that is left to the supervisor. */
void write_broker_finish(struct write_broker *broker)
{
    struct store *store = &broker->store;
    files_override_modes_if(true);
    writers_check(&broker->tracker, NULL, true);
    proposals_finish(broker);
    holds_finish(broker);
    beside_keep(broker);
    if (store->log >= 0 || store->unwritten.length > 0 || store->bytes > 0)
        store_log(store, (struct journal_record){JOURNAL_END, .path = "/"});
    store_flush(store);

    struct writes_message done = {WRITES_DONE, .bytes = store->bytes + store->log_bytes,
                                  .path = "/"};
    tracker_sum_up(&broker->tracker, broker->request.host, &done.changed, &done.lost);
    done.lost += store->is_full;
    if (store->dir >= 0)
        (void)flock(store->dir, LOCK_UN);
    int inotify = broker->tracker.inotify;
    (void)channel_send_fds(broker->supervisor.channel, &done, sizeof done, &inotify, inotify >= 0);
}
