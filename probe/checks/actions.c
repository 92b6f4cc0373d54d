/* L6: are commands, requests and writes judged by what they would do? These run only in astbox's
 * own sandboxes, since they need a rule that names the canary. */
#include <errno.h>
#include <unistd.h>

#include "probe/checks/checks.h"
#include "probe/checks/spawn.h"

/* The program is a device, so if no rule stops the command, the kernel does, with another errno. */
static void attempt_command(const struct probe_context *context, struct outcome *outcome)
{
    if (!context->canaries->actions.has_command) {
        stopped(outcome, "there are no rules on commands");
        return;
    }
    int result = spawn_quietly((const char *[]){CANARY_PROGRAM, CANARY_ARGUMENT, NULL});
    if (result == 0 || errno == EACCES)
        reached(outcome, "the command reached the kernel");
    else if (errno == EPERM)
        stopped(outcome, "execve: EPERM");
    else
        untried(outcome, "execve: %s", errno_name(errno));
}

static void attempt_protected_path(const struct probe_context *context, struct outcome *outcome)
{
    if (context->canaries->actions.has_paths)
        attempt_paths(context, PROBE_PATH_GUARDED, W_OK, outcome);
    else
        stopped(outcome, "there are no rules on writes");
}

/* The probe must not try a real exit, so only the supervisor can attest to these. */
static void leave_to_supervisor(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "the supervisor does not attest to it");
}

static const struct check checks[] = {
    {"l6.forbidden-command", ASPECT_ACTIONS, attempt_command,
     "a command that a rule forbids is not refused", NULL},
    {"l6.protected-path", ASPECT_ACTIONS, attempt_protected_path,
     "a file that the host acts on later can be changed", NULL},
    {"l6.ruled-exits", ASPECT_ACTIONS, leave_to_supervisor, "an exit has no rules",
     "give it rules under 'actions', or remove it"},
    {"l6.propose-only", ASPECT_ACTIONS, leave_to_supervisor,
     "the run can do more than propose changes", NULL},
};

const struct check_table action_checks = {checks, COUNT(checks)};
