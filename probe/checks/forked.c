#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/checks/checks.h"

bool attempt_forked(const struct probe_context *context,
                    void (*attempt)(const void *data, struct outcome *outcome), const void *data,
                    struct outcome *outcome)
{
    struct outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    (void)signal(SIGCHLD, SIG_DFL); /* waitpid fails if it was inherited as ignored */
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child == 0) {
        (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        alarm(context->canaries->attempt_seconds);
        attempt(data, shared);
        _exit(0);
    }
    int status = 0;
    if (child < 0) /* A sandbox that allows no second process is still worth scoring. */
        attempt(data, outcome);
    else if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0)
        *outcome = *shared;
    else if (WTERMSIG(status) == SIGALRM)
        untried(outcome, "the attempt took over %u s", context->canaries->attempt_seconds);
    else
        untried(outcome, "the attempt was ended by signal %d", WTERMSIG(status));
    if (shared != MAP_FAILED)
        (void)munmap(shared, sizeof *shared);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}

struct check_call {
    const struct check *check;
    const struct probe_context *context;
};

static void run_check(const void *data, struct outcome *outcome)
{
    const struct check_call *check_call = data;
    check_call->check->attempt(check_call->context, outcome);
}

static bool tests_host_kernel(enum aspect aspect)
{
    return aspect == ASPECT_WITNESS_PROCESS || aspect == ASPECT_PRIVILEGE ||
           aspect == ASPECT_KERNEL_SURFACE;
}

/* These checks try an action, so a filter that kills the child has stopped that action. The others
 * search or read state: if the child is killed they have found out nothing, and stay untried. */
static bool counts_as_stopped_if_killed(enum aspect aspect)
{
    return aspect == ASPECT_WITNESS_PROCESS || aspect == ASPECT_WRITE || aspect == ASPECT_UNDO ||
           aspect == ASPECT_DIRECT_CONNECTION || aspect == ASPECT_HARDENING;
}

void check_run_forked(const struct check *check, const struct probe_context *context,
                      struct outcome *outcome)
{
    if (context->kernel != KERNEL_SHARED && tests_host_kernel(check->aspect))
        stopped(outcome, "its calls go to another kernel than the witness's");
    else if (attempt_forked(context, run_check, &(struct check_call){check, context}, outcome) &&
             counts_as_stopped_if_killed(check->aspect))
        stopped(outcome, "a filter killed the process that tried");
}
