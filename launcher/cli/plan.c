#include "launcher/cli/cli.h"
#include "launcher/layers/actions/planning.h"
#include "launcher/report/text.h"

static int perform_plan(struct invocation *invocation)
{
    struct profile profile;
    struct survey survey;
    struct plan plan;
    host_try_namespaces(invocation->pool, &invocation->host);
    if (request_profile(invocation, &profile) < 0 ||
        plan_make(invocation->pool, &invocation->host, &profile, (struct run_details){0}, &survey,
                  &plan, &invocation->error) < 0 ||
        actions_check_no_exits(invocation->pool, &profile, &plan, &invocation->error) < 0)
        return -1;
    return output_report(invocation, report_of_plan(&profile, &invocation->host, &survey, &plan),
                         render_plan);
}

const struct command command_plan = {
    .name = "plan",
    .perform = perform_plan,
    .groups = GROUP_PROFILE | GROUP_FORMAT,
    .summary = "print what would be built and why, and build nothing",
    .details = "Examples:\n"
               "  astbox plan\n"
               "  astbox plan --target L3:4 --read ~/datasets\n",
};
