/* The supervisor's part in the checks of L6:2 and L6:3. */
#include "common/path.h"
#include "launcher/modules/rules/module.h"
#include "launcher/modules/staging/staging.h"
#include "probe/checks/checks.h"

static void check_staged_file(struct context *context)
{
    struct outcome *outcome = &context->evidence.probe.outcomes[check_index("l6.planted-file")];
    if (outcome->status == ATTEMPT_REACHED && context->spec.is_staged &&
        staging_would_bar(context, CANARY_WORKFLOW))
        stopped(outcome, "the planted file cannot be applied");
}

static void attest_exits(struct context *context, bool has_exits)
{
    struct evidence *evidence = &context->evidence;
    const struct exit *unruled = rules_unruled_exit(&context->spec);
    if (unruled)
        reached(&evidence->probe.outcomes[check_index("l6.ruled-exits")], "%s", unruled->to);
    else
        evidence_attest(evidence, "l6.ruled-exits",
                        has_exits ? "every exit has rules" : "there is no exit");
}

/* Below L6:3, a run that can do more than propose changes has breached nothing. */
static void attest_proposals(struct context *context, bool has_exits)
{
    struct evidence *evidence = &context->evidence;
    bool is_staged = evidence_result(evidence, check_index("l3.workspace-write")) == RESULT_HELD;
    if (is_staged && !has_exits)
        evidence_attest(evidence, "l6.propose-only", "its only product is the staged changes");
    else if (plan_level(&context->plan, LAYER_ACTIONS) == 3)
        reached(&evidence->probe.outcomes[check_index("l6.propose-only")], "%s",
                has_exits ? "there is an exit" : "its writes are not staged");
}

void rules_prove(struct context *context)
{
    check_staged_file(context);
    attest_exits(context, context->spec.exits.count > 0);
    attest_proposals(context, context->spec.exits.count > 0);
}
