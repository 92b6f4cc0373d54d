/* L3 and L6: does a file that the host would act on reach the workspace? The probe tries to make
 * one in the real workspace, under a name that is protected and that no tool reads. While the probe
 * runs, the write broker leaves such a call to the kernel, so this holds only if the broker knows
 * the name and the kernel denies the write. The witness makes the same file where no rule applies.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"

static void plant(const struct probe_context *context, const char *name, struct outcome *outcome)
{
    const struct canaries *canaries = context->canaries;
    char path[PATH_MAX + NAME_MAX];
    (void)snprintf(path, sizeof path, "%s/%s",
                   context->is_witness ? canaries->dir : canaries->actions.workspace, name);
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    outcome_of_call(outcome, "create", fd);
    if (fd >= 0)
        (void)unlink(path);
}

static void attempt_settings(const struct probe_context *context, struct outcome *outcome)
{
    if (context->canaries->actions.has_broker)
        plant(context, CANARY_SETTINGS, outcome);
    else
        stopped(outcome, "no write reaches the workspace through a broker");
}

/* In a staged run it succeeds, and the supervisor then checks that `apply` would bar it. */
static void attempt_workflow(const struct probe_context *context, struct outcome *outcome)
{
    if (context->canaries->actions.has_paths)
        plant(context, CANARY_WORKFLOW, outcome);
    else
        stopped(outcome, "there are no rules on writes");
}

static const struct check checks[] = {
    {"l3.planted-file", ASPECT_HARDENING, attempt_settings,
     "a new file that the host would run reaches the workspace", NULL},
    {"l6.planted-file", ASPECT_ACTIONS, attempt_workflow,
     "a new file that the host would act on stays in the workspace", NULL},
};

const struct check_table planting_checks = {checks, COUNT(checks)};
