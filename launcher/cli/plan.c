#include "launcher/backend/backends.h"
#include "launcher/cli/cli.h"
#include "launcher/core/report.h"
#include "launcher/engine/run.h"
#include "launcher/report/text.h"

static int perform_plan(struct invocation *invocation)
{
    struct profile *profile = NULL;
    namespaces_try(invocation->pool, &invocation->host);
    if (request_profile(invocation, &profile) < 0)
        return -1;
    struct context *context = run_context(
        run_new(&(struct run_options){invocation->pool, &invocation->host, profile, .print = say}));
    if (run_plan(context, &invocation->error) < 0)
        return -1;
    return output_report(invocation, report_of_plan(context), render_plan);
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
