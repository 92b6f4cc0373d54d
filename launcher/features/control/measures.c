#include <unistd.h>

#include "common/fd.h"
#include "launcher/features/control/freezer.h"
#include "launcher/features/lasting/lasting.h"
#include "launcher/supervise/run.h"

bool control_has_workload(const struct run *run)
{
    return !run->control.gone_ns && run->sandbox.init > 0;
}

/* The workload first: it is the slower to stop, and it does so meanwhile. */
int control_freeze(struct run *run, int patience_ms, int64_t *still_ns, struct error *err)
{
    struct control *control = &run->control;
    if (!control->freezer)
        control->freezer = freezer_start(run->sandbox.init, lasting_spawner(run), err);
    control->is_frozen = control->freezer != NULL;
    egress_pause(run->egress, control->is_frozen);
    int64_t paused_ns = event_clock();
    if (!control->freezer || freezer_await(control->freezer, patience_ms, still_ns, err) < 0)
        return -1;
    *still_ns = *still_ns > paused_ns ? *still_ns : paused_ns;
    return 0;
}

void control_resume(struct run *run)
{
    if (!run->control.is_frozen || run->control.ender)
        return;
    run->control.is_frozen = false;
    egress_pause(run->egress, false);
    freezer_release(&run->control.freezer);
}

int control_hold(struct run *run, struct error *err)
{
    struct control *control = &run->control;
    if (!control->freezer)
        control->freezer = freezer_start(run->sandbox.init, lasting_spawner(run), err);
    if (!control->freezer ||
        freezer_await(control->freezer, FREEZE_PATIENCE_MS, &(int64_t){0}, err) < 0)
        return -1;
    (void)file_create(run->folder.fd, CONTROL_SUSPENDED_FILE, 0600, "", 0);
    return 0;
}

void control_unhold(struct run *run)
{
    (void)unlinkat(run->folder.fd, CONTROL_SUSPENDED_FILE, 0);
    if (!run->control.is_frozen && !run->control.ender)
        freezer_release(&run->control.freezer);
}

void control_revoke(struct run *run)
{
    run->control.is_revoked = run->plan.exits.needed || run->plan.reach.ports.count > 0;
    egress_revoke(run->egress, true);
    publisher_close(&run->openings.publisher);
}

void control_kill(struct run *run, enum ender ender)
{
    if (!run->control.ender)
        run->control.ender = ender;
    if (control_has_workload(run)) {
        sandbox_order(&run->sandbox, ORDER_SIGNAL_ALL, SIGKILL);
        (void)kill(run->sandbox.init, SIGCONT);
        groups_lift_cpu_cap(&run->enforcer.groups);
    }
    egress_revoke(run->egress, false);
}

static int check_list_is_live(const struct run *run, struct error *err)
{
    int level = run->verdict.score.strength[LAYER_NETWORK];
    if (level > 2)
        return fail(err,
                    "at L4:%d the exits are fixed at launch; start a run with --allow, or one at "
                    "L4:2, whose list can change",
                    level);
    if (level < 2 || !run->plan.builds[MECHANISM_EXPLICIT_PROXY])
        return fail(err, "it has no allow-list that is enforced; only a run at L4:2 takes this");
    if (run->profile->no_exits)
        return fail(err, "it was started with no exits allowed");
    return run->control.is_revoked ? fail(err, "its exits were revoked, which is for good") : 0;
}

/* What the run was measured at must stay true. */
static int check_rules_hold(const struct run *run, struct destination to, struct error *err)
{
    const struct policy *policy = &run->plan.exits.policy;
    if (!policy_has_rules(&policy->config, to))
        return run->verdict.score.strength[LAYER_ACTIONS] >= 2
                   ? fail(err, "at L6:2 every exit has rules, and none names %s:%u", to.host,
                          to.port)
                   : 0;
    list_each(name, policy->inspected) {
        if (host_matches(*name, to.host))
            return 0;
    }
    return fail(err, "rules name %s, and the run has no certificate to apply them with", to.host);
}

int control_allow(struct run *run, const char *host, struct error *err)
{
    struct pool *pool = run->pool;
    struct egress_config *config = &run->plan.exits.policy.config;
    struct egress_config wanted = {0};
    if (check_list_is_live(run, err) < 0 || egress_allow(pool, &wanted, host, err) < 0)
        return -1;
    if (config->allowed.count + wanted.allowed.count > MAX_ALLOWED)
        return fail(err, "its list is full, at %d pairs of host and port", MAX_ALLOWED);
    list_each(to, wanted.allowed) {
        if (check_rules_hold(run, *to, err) < 0)
            return -1;
    }
    list_each(to, wanted.allowed) {
        if (policy_allows(config, *to))
            continue;
        if (egress_announce(run->egress, *to, err) < 0)
            return -1;
        list_add(pool, config->allowed, *to);
        list_add(pool, run->verdict.exits,
                 (struct exit){"host", pool_format(pool, "%s:%u", to->host, to->port), NULL,
                               policy_has_rules(config, *to)});
    }
    return 0;
}

/* A command that got to its end first is no better for it, so the outcome does not hang on a race.
 */
void control_conclude(struct run *run)
{
    enum ender ender = run->control.ender;
    if (ender && (run->reason == REASON_EXIT || run->reason == REASON_SIGNAL)) {
        run->reason = ender == ENDED_BY_OPERATOR ? REASON_OPERATOR : REASON_TRIPWIRE;
        run->exit_code = EXIT_KILLED;
    }
    if (run->reason == REASON_OPERATOR)
        say("the operator ended the run");
}
