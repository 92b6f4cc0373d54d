/* astbox diff, apply and discard: what becomes of a staged workspace. */
#include <unistd.h>

#include "launcher/cli/cli.h"
#include "launcher/modules/staging/apply.h"
#include "launcher/modules/staging/helpers.h"
#include "launcher/modules/staging/report.h"
#include "launcher/report/staged.h"

#define SCOPED_STAGE SCOPED(stage_close) struct stage

enum {
    MAX_HELD_LINES = 20
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static int open_named(struct invocation *invocation, struct stage *stage)
{
    if (invocation->operands.count != 1)
        return fail_input(&invocation->error, "name one run, by its id, its name or as 'last'; "
                                              "'astbox diff --list' shows those that are staged");
    return stage_open(invocation->pool, invocation->host.state, invocation->operands.items[0],
                      stage, &invocation->error);
}

static int load(struct invocation *invocation, const struct stage *stage, change_list *changes)
{
    return stage_review(stage, option_given(invocation, OPTION_PROTECTED), changes,
                        &invocation->error);
}

static int perform_diff(struct invocation *invocation)
{
    if (option_given(invocation, OPTION_LIST) && invocation->operands.count > 0)
        return fail_input(&invocation->error, "--list shows every staged run, so name none");
    if (option_given(invocation, OPTION_LIST))
        return output_report(invocation, report_of_stages(invocation->pool, invocation->host.state),
                             render_stages);

    SCOPED_STAGE stage = STAGE_UNSET;
    change_list changes;
    if (open_named(invocation, &stage) < 0 || load(invocation, &stage, &changes) < 0 ||
        output_report(invocation, report_of_changes(&stage, &changes), render_changes) < 0)
        return -1;
    if (option_given(invocation, OPTION_SUMMARY) || output_is_json(invocation))
        return EXIT_YES;
    return stage_write_patch(&stage, &changes, STDOUT_FILENO, say, &invocation->error);
}

static int refuse_conflicts(struct invocation *invocation, const struct stage *stage,
                            const change_list *changes)
{
    bool overwrites = option_given(invocation, OPTION_OVERWRITE);
    bool overwriting_helps = true;
    size_t count = 0;
    list_each(change, *changes) {
        if (!change->conflict || change->hold || (overwrites && change->can_be_overwritten))
            continue;
        say("conflict: %s: %s", stage_show(stage, change->path), change->conflict);
        overwriting_helps &= change->can_be_overwritten;
        count++;
    }
    if (count == 0)
        return 0;
    return fail(&invocation->error,
                "nothing was applied, because of %zu conflict%s; %sto merge by hand, take the "
                "patch from 'astbox diff %s'",
                count, plural(count),
                overwriting_helps ? "--overwrite lets the staged side win, and " : "", stage->id);
}

static void announce(const struct stage *stage, const change_list *changes)
{
    size_t counts[HOLD_DROPPED + 1] = {0};
    size_t lines = 0;
    list_each(change, *changes) {
        counts[change->hold]++;
        if (change->hold && lines++ < MAX_HELD_LINES)
            say("%s %s: %s", change->hold == HOLD_DROPPED ? "dropped" : "held back",
                stage_show(stage, change->path), change->why_held);
        if (!change->hold && S_ISREG(change->after) && (change->after & (S_ISUID | S_ISGID)))
            say("%s landed without its setuid and setgid bits", stage_show(stage, change->path));
    }
    if (lines > MAX_HELD_LINES)
        say("and %zu more", lines - MAX_HELD_LINES);
    const char *id = stage->id;
    say("applied %zu change%s of run %s to %s", counts[HOLD_NONE], plural(counts[HOLD_NONE]), id,
        stage->workspace);
    if (counts[HOLD_PROTECTED] > 0)
        say("'astbox apply --protected %s' lands the protected paths too", id);
    if (counts[HOLD_PROTECTED] + counts[HOLD_BARRED] > 0)
        say("what was held back stays staged until 'astbox discard %s'", id);
}

static int perform_apply(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    SCOPED_STAGE stage = STAGE_UNSET;
    if (open_named(invocation, &stage) < 0)
        return -1;
    if (stage.is_ruled && option_given(invocation, OPTION_PROTECTED))
        return fail(err, "run %s was bound by L6, so no protected path of it can be applied",
                    stage.id);
    change_list changes;
    if (changes_lock_trees(&stage, err) < 0 || load(invocation, &stage, &changes) < 0 ||
        refuse_conflicts(invocation, &stage, &changes) < 0 ||
        changes_apply(&stage, &changes, err) < 0)
        return -1;
    announce(&stage, &changes);
    return EXIT_YES;
}

static int perform_discard(struct invocation *invocation)
{
    SCOPED_STAGE stage = STAGE_UNSET;
    /* One that cannot be read can still be dropped. */
    if (open_named(invocation, &stage) < 0 && stage.fd < 0)
        return -1;
    change_list changes;
    if (changes_are_half_applied(&stage)) {
        say("an apply of run %s was cut short, and what had landed stays", stage.id);
        if (load(invocation, &stage, &changes) == 0)
            changes_remove_drafts(&changes);
    }
    (void)stage_store_changes(&stage, &(change_list){0},
                              &invocation->error); /* the disk may be full */
    if (stage_remove(&stage, &invocation->error) < 0)
        return -1;
    say("discarded the changes of run %s", stage.id);
    return EXIT_YES;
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
    .operands = "RUN",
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
