#include "launcher/core/advice.h"
#include "launcher/engine/state.h"
#include "probe/checks/checks.h"

static void judge_proof(const struct judge *judge, const struct mechanism *mechanism)
{
    size_t check = check_index(mechanism->proof);
    if (!result_blocks(evidence_result(judge->evidence, check)))
        return;
    SCOPED(buf_free) struct buf text = {0};
    buf_format(&text, "%s: '%s' was built but is not proven: ", layer_id(mechanism->layer),
               mechanism->name);
    judge_blame(judge, &text, check);
}

static int granularity_of(const struct plan *plan, enum layer layer, int strength)
{
    bool by_request = (layer == LAYER_NETWORK && plan->builds[MECHANISM_REQUEST_RULES]) ||
                      (layer == LAYER_CREDENTIALS && plan->builds[MECHANISM_CREDENTIAL_PROXY]);
    if (strength <= 0 || !plan->offers[layer])
        return strength > 0 ? 1 : strength;
    return by_request ? MAX_GRANULARITY : plan->offers[layer]->granularity;
}

/* The target that accepts what was measured. */
static const char *advise_lower_target(const struct context *context,
                                       const struct fingerprint *score)
{
    struct fingerprint changes = fingerprint_blank();
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int measured = score->strength[layer];
        if (!level_meets(measured, context->plan.target.strength[layer], false))
            changes.strength[layer] = measured == DASH ? 0 : measured;
    }
    if (fingerprint_is_blank(&changes))
        return "to accept that, drop --exact"; /* all that it missed, it exceeded */
    return pool_format(context->pool, "to accept that, %s%s",
                       context->profile->exact ? "drop --exact and " : "",
                       advice_target(context->pool, context->profile, &changes));
}

struct verdict verdict_reach(const struct context *context)
{
    const struct profile *profile = context->profile;
    const struct plan *plan = &context->plan;
    const struct evidence *evidence = &context->evidence;
    struct verdict verdict = {.score = evidence_score(evidence)};
    struct judge judge = {context->pool, evidence, &verdict};
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        verdict.score.granularity[layer] =
            granularity_of(plan, layer, verdict.score.strength[layer]);
        bool is_named = profile->target.strength[layer] != DASH;
        judge_layer(&judge, &plan->target, profile->exact && is_named, layer);
    }
    size_t missed_levels = verdict.failures.count;
    for (int id = 0; id < MECHANISM_COUNT; id++) {
        if (plan->builds[id] && mechanisms[id].proof)
            judge_proof(&judge, &mechanisms[id]);
    }
    list_each(way, context->spec.exits)
        list_add(context->pool, verdict.exits, *way);
    /* No flag makes up for a mechanism that does not hold. */
    bool is_proven = verdict.failures.count == missed_levels;
    judge_conclude(&judge, profile->no_exits);
    if (is_proven && !verdict.met)
        verdict.advice = verdict.failures.count > missed_levels
                             ? advice_without_exits(context->pool, profile)
                             : advise_lower_target(context, &verdict.score);
    return verdict;
}
