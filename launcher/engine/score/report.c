#include "launcher/engine/score/report.h"

#include <sys/utsname.h>

#include "probe/external/external.h"

/* An external sandbox's mechanisms are unknown, so each level is described by its effect. */
static const char *const effects[LAYER_COUNT][MAX_STRENGTH + 1] = {
    [LAYER_COMPUTE] = {NULL, "partial separation", "no reach, no privilege",
                       "host kernel's calls out of reach", "virtual machine"},
    [LAYER_RESOURCES] = {[1] = "limits, with no known deadline", [4] = "a machine of fixed size"},
    [LAYER_FILESYSTEM] = {NULL, "partial confinement", "confined under a tracer",
                          "host files out of reach", "no write reaches the host"},
    [LAYER_NETWORK] = {NULL, "a proxy that can be ignored", "only a proxy", "no direct connection",
                       "no network device"},
    [LAYER_CREDENTIALS] = {NULL, "some secrets in reach", "hidden under a tracer", "secrets denied",
                           "nothing inherited"},
};

static struct verdict judge_external(struct pool *pool, const struct evidence *evidence,
                                     const struct expectation *expected, bool is_self_check)
{
    struct verdict verdict = {.score = is_self_check ? self_check_score(evidence)
                                                     : evidence_score(evidence)};
    struct judge judge = {pool, evidence, &verdict};
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int strength = verdict.score.strength[layer];
        verdict.score.granularity[layer] = strength > 0 ? 1 : strength;
        judge_layer(&judge, &expected->target, expected->exact, layer);
    }
    if (evidence_levels(evidence).strength[LAYER_NETWORK] == 2)
        list_add(pool, verdict.exits, (struct exit){.kind = "proxy", .to = "whatever it allows"});
    if (expected->aisi.fixed_tools)
        list_add(pool, verdict.failures,
                 "T1 is not met: only astbox's own sandboxes can be shown to have fixed tools");
    judge_conclude(&judge, expected->aisi.no_exits);
    return verdict;
}

json_t *report_of_external(const struct evidence *evidence, const struct expectation *expected,
                           const char *subject)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct verdict verdict = judge_external(&pool, evidence, expected, !subject);
    struct score_card card = {
        .target = &expected->target,
        .verdict = &verdict,
        .evidence = evidence,
        .standing = subject ? "witnessed" : "inside-only",
    };
    struct fingerprint uncapped = evidence_levels(evidence);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int strength = verdict.score.strength[layer];
        if (strength > 0)
            card.mechanisms[layer] = uncapped.strength[layer] > strength
                                         ? "undone while L1 is below 2"
                                         : effects[layer][strength];
    }
    json_t *report = json_score_card(&card);
    static const char *const internal_only[] = {"if_proxy_falls", "workspace", "limits",
                                                "rootfs",         "staged",    "run"};
    array_each(key, internal_only)
        json_put(report, *key, json_null());
    struct utsname names;
    json_put(report, "subject", json_text(subject));
    json_put(report, "host",
             json_pack("{so}", "kernel", json_text(uname(&names) == 0 ? names.release : "")));
    return report;
}
