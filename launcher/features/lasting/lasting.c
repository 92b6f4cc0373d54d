#include "launcher/features/lasting/lasting.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/report/json.h"
#include "launcher/sandbox/descendants.h"
#include "launcher/supervise/run.h"

enum {
    EMPTYING_MS = 5, /* between looks at a sandbox that is being stopped */
    EVENTS_AT_ONCE = 32,
};

struct lasting *lasting_new(struct pool *pool, int owner, int messages)
{
    struct lasting *lasting = pool_alloc(pool, sizeof *lasting);
    *lasting = (struct lasting){.owner = owner, .messages = messages, .events = -1, .timer = -1};
    return lasting;
}

int lasting_watch(const struct lasting *lasting, int fd)
{
    return epoll_ctl(lasting->events, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

void lasting_forget(const struct lasting *lasting, int *fd)
{
    (void)epoll_ctl(lasting->events, EPOLL_CTL_DEL, *fd, NULL);
    fd_close(fd);
}

void lasting_wake_by(struct lasting *lasting, int64_t at_ns)
{
    const int64_t second = 1000 * MILLISECONDS;
    if (lasting->timer_ns && lasting->timer_ns <= at_ns)
        return;
    lasting->timer_ns = at_ns;
    struct itimerspec once = {.it_value = {at_ns / second, at_ns % second}};
    (void)timerfd_settime(lasting->timer, TFD_TIMER_ABSTIME, &once, NULL);
}

/* From here on nothing may wait for the spawner, which the workload can stop. */
int lasting_open(struct run *run, struct error *err)
{
    struct lasting *lasting = run->lasting;
    int spawner = run->sandbox.proving;
    struct news news;
    if (news_expect(spawner) < 0 || channel_send(spawner, "", 1) < 0 ||
        news_receive(spawner, &news, &lasting->spawner) < 0)
        return fail_errno(err, "the sandbox ended before it could take commands");
    if (news.kind != NEWS_HERE || lasting->spawner <= 1)
        return fail(err, "the sandbox cannot take commands: %s", news.error.text);
    lasting->said = lseek(lasting->messages, 0, SEEK_CUR);
    lasting->events = epoll_create1(EPOLL_CLOEXEC);
    lasting->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (lasting->events < 0 || lasting->timer < 0 || fcntl(spawner, F_SETFL, O_NONBLOCK) < 0 ||
        lasting_watch(lasting, lasting->timer) < 0 ||
        (lasting->owner >= 0 && lasting_watch(lasting, lasting->owner) < 0) ||
        control_watch(&run->control, lasting->events) < 0)
        return fail_errno(err, "cannot wait for commands");
    return 0;
}

pid_t lasting_spawner(const struct run *run)
{
    return run->lasting ? run->lasting->spawner : 0;
}

bool lasting_is_ending(const struct run *run)
{
    return run->lasting->stop_ns || run->lasting->failure || run->control.ender ||
           run->enforcer.out_of_time;
}

static void end_now(const struct run *run)
{
    sandbox_order(&run->sandbox, ORDER_SIGNAL_ALL, SIGKILL);
    (void)kill(run->sandbox.init, SIGCONT);
}

void lasting_fail(struct run *run, const char *cause)
{
    if (lasting_is_ending(run))
        return;
    run->lasting->failure = cause;
    end_now(run);
}

void lasting_stop(struct run *run, const char *why)
{
    if (lasting_is_ending(run))
        return;
    run_note(run, &(struct event){EVENT_OPERATOR, .at_ns = event_clock(),
                                  .subject = verb_name(VERB_STOP), .reason = why});
    if (run->control.is_frozen) { /* it could not tidy up without running again */
        control_kill(run, ENDED_BY_OPERATOR);
        return;
    }
    run->lasting->stop_ns = event_clock() + GRACE_MILLISECONDS * MILLISECONDS;
    sandbox_order(&run->sandbox, ORDER_SIGNAL_ALL, SIGTERM);
    lasting_wake_by(run->lasting, event_clock());
}

static size_t count_jobs(const struct lasting *lasting)
{
    size_t count = 0;
    list_each(job, lasting->jobs)
        count += job->channel >= 0;
    return count;
}

int lasting_check(const struct run *run, enum control_verb verb, struct error *err)
{
    if (!run->lasting)
        return fail(err, "it was not made by 'astbox start'%s",
                    verb == VERB_STOP ? "; 'astbox kill' ends it" : ", so it has just one command");
    if (verb == VERB_STOP)
        return 0;
    if (lasting_is_ending(run))
        return fail(err, "it is ending");
    if (run->control.is_frozen)
        return fail(err, "it is frozen; 'astbox resume %s' lets it go on", run->id);
    size_t running = count_jobs(run->lasting);
    if (running >= MAX_COMMANDS)
        return fail(err, "it is running %d commands, which is the most at once", MAX_COMMANDS);
    if (running > 0 && fd_supply_is_low())
        return fail(err, "its limit of open files leaves no room for another command; raise "
                         "'ulimit -n' before 'astbox start'");
    return 0;
}

static struct job *find_room(struct run *run)
{
    struct lasting *lasting = run->lasting;
    list_each(job, lasting->jobs) {
        if (job->client < 0 && job->channel < 0)
            return job;
    }
    list_add(run->pool, lasting->jobs, (struct job){0});
    return &lasting->jobs.items[lasting->jobs.count - 1];
}

void lasting_admit(struct run *run, enum control_verb verb, int caller, pid_t pid)
{
    struct lasting *lasting = run->lasting;
    struct greeting greeting;
    memset(&greeting, 0, sizeof greeting);
    greeting.makes_terminals = !run->plan.builds[MECHANISM_PRIVATE_FOLDERS];
    greeting.may_set_clipboard = run->plan.reach.clipboard;
    greeting.said = lasting->said;
    int greeted =
        channel_send_fds(caller, &greeting, sizeof greeting, &lasting->messages, verb == VERB_STOP);
    if (verb == VERB_STOP) {
        list_add(run->pool, lasting->stoppers, caller);
        lasting_stop(run, "it was asked to");
    } else if (greeted == 0 && lasting_watch(lasting, caller) == 0) {
        *find_room(run) = (struct job){.client = caller, .channel = -1, .caller = pid};
    } else {
        close(caller);
    }
}

struct census {
    pid_t spawner;
    bool has_workload;
};

static void count_process(void *context, const struct descendant *process)
{
    struct census *census = context;
    census->has_workload |= process->id != census->spawner && process->parent != census->spawner;
}

static void tick(struct run *run)
{
    struct lasting *lasting = run->lasting;
    int64_t now_ns = event_clock();
    (void)!read(lasting->timer, &(uint64_t){0}, sizeof(uint64_t));
    lasting->timer_ns = 0;
    list_each(job, lasting->jobs)
        job_tick(run, job, now_ns);
    if (!lasting->stop_ns)
        return;
    struct census census = {.spawner = lasting->spawner};
    bool is_sure = descendants_visit(run->sandbox.init, count_process, &census);
    if ((is_sure && !census.has_workload) || now_ns >= lasting->stop_ns)
        end_now(run);
    else
        lasting_wake_by(lasting, now_ns + EMPTYING_MS * MILLISECONDS);
}

/* An event may be stale, for a number that has been given out again; then there is nothing to read.
 */
static void dispatch(struct run *run, int fd)
{
    struct lasting *lasting = run->lasting;
    if (fd == lasting->timer) {
        tick(run);
    } else if (fd == lasting->owner) {
        lasting_forget(lasting, &lasting->owner);
        lasting_stop(run, "its owner has ended");
    }
    list_each(job, lasting->jobs) {
        if (fd == job->client)
            job_hear_client(run, job);
        else if (fd == job->channel)
            job_hear_minder(run, job);
    }
}

void lasting_attend(struct run *run)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = run->lasting ? epoll_wait(run->lasting->events, events, COUNT(events), 0) : 0;
    for (int i = 0; i < count; i++)
        dispatch(run, events[i].data.fd);
}

/* The spawner plays the command's part in the run, and never ends by itself. */
void lasting_conclude(struct run *run)
{
    struct lasting *lasting = run->lasting;
    bool is_unexplained = run->reason == REASON_EXIT || run->reason == REASON_SIGNAL;
    if (is_unexplained && lasting->stop_ns) {
        run->reason = REASON_EXIT;
        run->exit_code = 0;
    } else if (is_unexplained) {
        run->reason = REASON_FAILED;
        run->exit_code = EXIT_KILLED;
        if (!lasting->failure)
            lasting->failure = "the process that starts commands was killed";
        say("%s, so the run was ended", lasting->failure);
    }
}

static const char *explain(const struct run *run)
{
    switch (run->reason) {
    case REASON_EXIT:
        return "the sandbox was stopped";
    case REASON_TIME:
        return "the sandbox reached its time limit; 'astbox start --timeout' sets it";
    case REASON_MEMORY:
        return "the sandbox ran out of memory, and has ended";
    case REASON_TRIPWIRE:
        return "a tripwire ended the sandbox";
    case REASON_OPERATOR:
        return "the operator ended the sandbox";
    default:
        return pool_format(run->pool, "the sandbox was ended, as %s",
                           run->lasting->failure ? run->lasting->failure
                                                 : "a part of astbox failed");
    }
}

void lasting_finish(struct run *run)
{
    struct lasting *lasting = run->lasting;
    SCOPED_JSON report = report_of_run(run, NULL);
    bool was_stopped = run->reason == REASON_EXIT;
    const char *reason =
        was_stopped ? "operator" : json_text_at(json_object_get(report, "run"), "reason");
    list_each(job, lasting->jobs) {
        if (job->client >= 0 && job->number)
            job_answer(run, job, was_stopped ? EXIT_KILLED : run->exit_code, reason, explain(run));
    }
    list_each(stopper, lasting->stoppers)
        (void)channel_send(*stopper, &(struct fate){0}, sizeof(struct fate));
}
