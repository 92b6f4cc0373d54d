/* astbox diff, apply and discard: what becomes of a staged workspace. */
#include <unistd.h>

#include "launcher/cli/changes.h"
#include "launcher/modules/staging/apply.h"
#include "launcher/modules/staging/helpers.h"
#include "launcher/modules/staging/report.h"

#define SCOPED_STAGE SCOPED(stage_close) struct stage

enum {
    MAX_HELD_LINES = 20
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static int open_named(struct invocation *invocation, const char *run, struct stage *stage)
{
    return stage_open(invocation->pool, invocation->host.state, run, stage, &invocation->error);
}

static int load(struct invocation *invocation, const struct stage *stage, change_list *changes)
{
    return stage_review(stage, option_given(invocation, OPTION_PROTECTED), changes,
                        &invocation->error);
}

int staged_diff(struct invocation *invocation, const char *run)
{
    SCOPED_STAGE stage = STAGE_UNSET;
    struct staged_changes staged = {.stage = &stage};
    if (open_named(invocation, run, &stage) < 0 || load(invocation, &stage, &staged.changes) < 0)
        return -1;
    struct change_report report = report_of_changes(&staged);
    if (output_changes(invocation, &report) < 0)
        return -1;
    if (!output_wants_patch(invocation))
        return EXIT_YES;
    return stage_write_patch(&stage, &staged.changes, STDOUT_FILENO, say, &invocation->error);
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

int staged_apply(struct invocation *invocation, const char *run, strings paths)
{
    struct error *err = &invocation->error;
    if (paths.count > 0)
        return fail_input(err, "a staged run is applied whole, so name no path");
    SCOPED_STAGE stage = STAGE_UNSET;
    if (open_named(invocation, run, &stage) < 0)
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

int staged_discard(struct invocation *invocation, const char *run)
{
    SCOPED_STAGE stage = STAGE_UNSET;
    /* One that cannot be read can still be dropped. */
    if (open_named(invocation, run, &stage) < 0 && stage.fd < 0)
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
