/* Proves the exits with canaries, and measures the proxy's jail. */
#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/egress/internal.h"

enum {
    MEASURE_MS = 30000
};

static void describe(struct canary_request *request, struct sockaddr_in to, const char *text)
{
    request->to = to;
    memcpy(request->text, text, strnlen(text, sizeof request->text - 1));
}

static void describe_canaries(const struct egress_canaries *laid, struct canary_exits *told)
{
    static const char plain[] = "GET / HTTP/1.0\r\n\r\n";
    if (!laid->allowed_request)
        return;
    describe(&told->allowed_request, laid->route, laid->allowed_request);
    describe(&told->denied_request, laid->route, laid->denied_request);
    if (laid->allowed_connect) {
        describe(&told->allowed_tunnel, laid->explicit_proxy, laid->allowed_connect);
        describe(&told->denied_tunnel, laid->explicit_proxy, laid->denied_connect);
    }
    if (laid->allowed.sin_port) {
        describe(&told->allowed_connection, laid->allowed, plain);
        describe(&told->denied_connection, laid->denied, plain);
    }
}

/* A listener on the witness's port would answer the probe, which would take it for the host. */
int egress_lay_canaries(struct egress_plan *plan, struct context *context, struct error *err)
{
    enum {
        MOST_DRAWS = 1000
    };
    struct witness *witness = &context->witness;
    const uint16_t *port = &witness->canaries.tcp_port;
    if (*port == 0)
        return fail(err,
                    "L4: exits cannot be proven while the host's loopback is down; bring it up");
    for (int draws = 0; egress_has_listener_at(plan, *port); draws++) {
        if (draws == MOST_DRAWS)
            return fail(err, "L4: the exits take every port that the witness could listen on; "
                             "allow fewer ports of 127.0.0.1");
        if (witness_pick_port(witness, err) < 0)
            return -1;
    }
    egress_pin_canaries(context->pool, plan, *port);
    describe_canaries(&plan->canaries, &witness->canaries.exits);
    witness_start_upstream(witness, context->loop);
    return 0;
}

/* The canaries of exits, tools and actions mean nothing outside the sandbox. */
static int probe_as_proxy(void *data, int channel)
{
    const struct context *context = data;
    struct canaries canaries = context->witness.canaries;
    canaries.exits = (struct canary_exits){0};
    canaries.tools = (struct canary_tools){0};
    canaries.actions = (struct canary_actions){0};
    canaries.mode = PROBE_MODE_LAUNCH;
    struct findings findings;
    probe_run(
        &(struct probe_context){&canaries, &context->view.probe_paths, -1, .is_witness = false},
        &findings);
    return channel_send(channel, &findings, sizeof findings);
}

int egress_measure_jail(struct egress *egress, struct context *context, struct error *err)
{
    struct jail jail = proxy_jail(context->host);
    struct evidence evidence = {.witness = context->evidence.witness};
    struct helper helper;
    if (jail_start_function(&jail, probe_as_proxy, context, &helper, err) < 0)
        return -1;
    bool answered = fd_wait(helper.channel, POLLIN, MEASURE_MS) &&
                    channel_receive(helper.channel, &evidence.probe, sizeof evidence.probe) == 0;
    helper_kill(&helper);
    if (!answered)
        return fail(err, "the check of the proxy's confinement failed to run");
    findings_sanitize(&evidence.probe, PROBE_MODE_LAUNCH);

    egress->if_proxy_falls = evidence_score(&evidence);
    /* An attacker in the proxy has its secrets without leaving the jail. */
    if (egress->plan.holds_secrets)
        egress->if_proxy_falls.strength[LAYER_CREDENTIALS] = 0;
    egress->is_measured = true;
    return 0;
}
