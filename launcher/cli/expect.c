#include "launcher/cli/expect.h"

#include "launcher/cli/card.h"
#include "launcher/engine/score/report.h"
#include "probe/external/external.h"

int gather_self_check(struct invocation *invocation, struct evidence *evidence,
                      const char **subject)
{
    (void)invocation;
    *subject = NULL;
    self_check_run(evidence);
    return 0;
}

int expect_and_print(struct invocation *invocation, gatherer *gather)
{
    struct expectation expected = {.target = fingerprint_blank(),
                                   .exact = option_given(invocation, OPTION_EXACT)};
    const char *target = option_value(invocation, OPTION_EXPECT);
    if (target && target_parse(target, &expected.target, &expected.aisi, &invocation->error) < 0)
        return fail_within(&invocation->error, "--expect");
    /* A self-check runs inside the sandbox that it scores, with no more rights than a workload has
     * there, and that sandbox may not let it start a helper. */
    struct baseline baseline = {.is_unconfined = gather == gather_self_check &&
                                                 option_given(invocation, OPTION_BASELINE) &&
                                                 !render_can_be_confined(invocation)};
    struct evidence *evidence = pool_alloc(invocation->pool, sizeof *evidence);
    const char *subject = NULL;
    if (output_load_baseline(invocation, &baseline) < 0 ||
        gather(invocation, evidence, &subject) < 0)
        return -1;
    return output_verdict(invocation, report_of_external(evidence, &expected, subject), &baseline);
}
