/* Has astbox-net change the sandbox's network. */
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/egress/internal.h"
#include "programs/net/protocol.h"

enum {
    ANSWER_MS = 30000
};

static int exec_net(void *program, int channel)
{
    helper_exec(program, channel, -1);
}

/* Returns the socket of its answer. SETTINGS may be -1. */
static int run_net(const struct egress *egress, struct net_request wanted, int settings,
                   struct error *err)
{
    const char *program = host_own_program(egress->context->pool, NET_PROGRAM, err);
    const struct helper_request request = {
        .name = NET_PROGRAM,
        .main = exec_net,
        .data = (void *)program,
        .keep = &(int){STDERR_FILENO},
        .keep_count = 1,
    };
    const int fds[] = {[NET_NAMESPACE] = egress->network, [NET_SETTINGS] = settings};
    struct helper net;
    if (!program || helper_start(&request, &net, err) < 0)
        return -1;
    int made = -1;
    bool answered =
        channel_send_fds(net.channel, &wanted, sizeof wanted, fds, settings < 0 ? 1 : 2) == 0 &&
        fd_wait(net.channel, POLLIN, ANSWER_MS) &&
        channel_receive_fds(net.channel, err, sizeof *err, &made, 1) == 0;
    int cause = errno;
    int status = helper_kill(&net);
    if (!answered && WIFEXITED(status))
        helper_explain(&net, status, err);
    else if (!answered)
        error_set(err, ERROR_FAILED, cause, "%s gave no answer", program);
    return made;
}

/* With no device, nothing can leave but through the proxy's own listeners. So L4:2 holds on a
 * kernel that has no nftables, for the clients that follow the proxy variables. */
static void do_without(struct context *context, const struct error *cause)
{
    struct canary_exits *canaries = &context->witness.canaries.exits;
    canaries->allowed_connection = canaries->denied_connection = (struct canary_request){0};
    list_add(context->pool, context->notices,
             pool_format(context->pool,
                         "only clients that follow the proxy variables can connect: %s",
                         cause->text));
}

int network_build(struct egress *egress, int settings, int listener, int *log, struct error *err)
{
    const struct policy *policy = &egress->plan.policy;
    egress->network = ioctl(listener, SIOCGSKNS);
    if (egress->network < 0)
        return fail_errno(err, "L4: cannot find the sandbox's network namespace");
    *log = run_net(egress, (struct net_request){0}, settings, err);
    if (*log >= 0)
        return 0;
    if (!policy->can_change || policy->asks)
        return fail_within(err, "%s", policy->asks ? "--ask" : "L4:3");
    do_without(egress->context, err);
    return 0;
}

int network_listen(const struct egress *egress, uint32_t address, uint16_t port, struct error *err)
{
    return run_net(egress, (struct net_request){address, port}, -1, err);
}
