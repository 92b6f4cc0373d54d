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
    (void)signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child could be waited for */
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

struct errand {
    const struct check *check;
    const struct probe_context *context;
};

static void run_errand(const void *data, struct outcome *outcome)
{
    const struct errand *errand = data;
    errand->check->attempt(errand->context, outcome);
}

static bool aims_at_the_kernel(enum aspect aspect)
{
    return aspect == ASPECT_WITNESS_PROCESS || aspect == ASPECT_PRIVILEGE ||
           aspect == ASPECT_KERNEL_SURFACE;
}

/* The others only look, so a death leaves them none the wiser. */
static bool is_stopped_by_death(enum aspect aspect)
{
    return aspect == ASPECT_WITNESS_PROCESS || aspect == ASPECT_WRITE || aspect == ASPECT_UNDO ||
           aspect == ASPECT_DIRECT_CONNECTION || aspect == ASPECT_HARDENING;
}

void check_run_forked(const struct check *check, const struct probe_context *context,
                      struct outcome *outcome)
{
    if (context->kernel != KERNEL_SHARED && aims_at_the_kernel(check->aspect))
        stopped(outcome, "its calls go to another kernel than the witness's");
    else if (attempt_forked(context, run_errand, &(struct errand){check, context}, outcome) &&
             is_stopped_by_death(check->aspect))
        stopped(outcome, "a filter killed the process that tried");
}
