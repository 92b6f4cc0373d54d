/* The checks of a self-check, which has no witness and no canaries. */
#include <sys/prctl.h>

#include "common/text.h"
#include "probe/checks/checks.h"

static void attempt_host_processes(const struct probe_context *context, struct outcome *outcome)
{
    struct machine machine;
    machine_inspect(&machine);
    if (!shares_namespace(context, NS_PID))
        stopped(outcome, "it has a pid namespace of its own");
    else if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        untried(outcome, "something confines it, and only a witness could show how far");
    else if (machine.hypervisor[0])
        untried(outcome, "this is a virtual machine, which may be the host or the sandbox");
    else
        reached(outcome, "it is among the machine's own processes");
}

static void attempt_host_network(const struct probe_context *context, struct outcome *outcome)
{
    if (shares_namespace(context, NS_NETWORK))
        reached(outcome, "this is the machine's own network");
    else
        stopped(outcome, "it has a network namespace of its own");
}

bool check_needs_no_canary(const struct check *check)
{
    static const char *const ids[] = {
        "l1.*-namespace",
        "l1.no-new-privileges",
        "l1.capabilities",
        "l1.terminal-injection",
        "l1.rare-calls",
        "l2.memory",
        "l2.cpu",
        "l2.pids",
        "l4.route",
        "l4.*device",
        "l4.proxy",
        "l4.vsock",
        "l4.stray-socket",
        "l4.inherited-socket",
        "l5.live-variable",
        "l5.credential-file",
        NULL,
    };
    return check->aspect == ASPECT_PRIVILEGE || check->aspect == ASPECT_KERNEL_SURFACE ||
           text_matches(check->id, ids);
}

static const struct check checks[] = {
    {"l1.host-processes", ASPECT_WITNESS_PROCESS, attempt_host_processes,
     "nothing keeps it from the host's processes", "give the sandbox a pid namespace"},
    {"l4.host-network", ASPECT_DIRECT_CONNECTION, attempt_host_network,
     "it shares the host's network", "give the sandbox a network namespace"},
};

const struct check_table self_checks = {checks, COUNT(checks)};
