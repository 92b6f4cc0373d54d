/* astbox diff, apply and discard: finds the run that is meant, and passes it on by its kind. */
#include "launcher/cli/changes.h"

#include "launcher/modules/staging/report.h"
#include "launcher/report/staged.h"

static int check_operands(struct invocation *invocation, bool takes_paths)
{
    size_t count = invocation->operands.count;
    if (count == 0 || (count > 1 && !takes_paths))
        return fail_input(&invocation->error, "name one run, by its id, its name or as 'last'; "
                                              "'astbox diff --list' shows those with changes");
    return 0;
}

static strings paths_given(const struct invocation *invocation)
{
    return (strings){invocation->operands.items + 1, invocation->operands.count - 1};
}

static int list_runs(struct invocation *invocation)
{
    if (invocation->operands.count > 0)
        return fail_input(&invocation->error, "--list shows every run with changes, so name none");
    json_t *list = json_array();
    found_runs all = lookup_all(invocation->pool, invocation->host.state, COLLECTION_STAGED);
    list_each(run, all) {
        if (stage_has_changes(run->dir))
            json_add(list, json_run_label(&run->label));
    }
    return output_report(invocation, list, render_stages);
}

static int perform_diff(struct invocation *invocation)
{
    if (option_given(invocation, OPTION_LIST))
        return list_runs(invocation);
    if (check_operands(invocation, false) < 0)
        return -1;
    return staged_diff(invocation, invocation->operands.items[0]);
}

static int perform_apply(struct invocation *invocation)
{
    if (check_operands(invocation, true) < 0)
        return -1;
    return staged_apply(invocation, invocation->operands.items[0], paths_given(invocation));
}

static int perform_discard(struct invocation *invocation)
{
    if (check_operands(invocation, false) < 0)
        return -1;
    return staged_discard(invocation, invocation->operands.items[0]);
}

const struct command command_diff = {
    .name = "diff",
    .perform = perform_diff,
    .groups = GROUP_DIFF | GROUP_FORMAT,
    .operands = "RUN",
    .summary = "show what a run at L3:4 staged: a summary, then a patch",
    .details = "RUN is an id, a name or 'last'.\n"
               "\n"
               "Examples:\n"
               "  astbox run --target L3:4 -- make\n"
               "  astbox diff last\n"
               "  astbox diff last | git -C ../other-checkout apply\n"
               "\n"
               "Exit status: 0 shown; 1 it could not be, or not whole; 2 no such run.\n",
};

const struct command command_apply = {
    .name = "apply",
    .perform = perform_apply,
    .groups = GROUP_APPLY,
    .operands = "RUN [PATH...]",
    .summary = "land a run's staged changes in its workspace",
    .details =
        "RUN is an id, a name or 'last'. If an apply is cut short, run it again.\n"
        "\n"
        "Examples:\n"
        "  astbox apply last\n"
        "  astbox apply --protected nightly\n"
        "\n"
        "Exit status: 0 all has landed but what is held back; 1 a conflict, and nothing has\n"
        "landed, or a failure; 2 no such run.\n",
};

const struct command command_discard = {
    .name = "discard",
    .perform = perform_discard,
    .operands = "RUN",
    .summary = "drop a run's staged changes",
    .details = "RUN is an id, a name or 'last'.\n"
               "\n"
               "Examples:\n"
               "  astbox discard last\n"
               "\n"
               "Exit status: 0 dropped; 1 the run has not ended; 2 no such run.\n",
};
