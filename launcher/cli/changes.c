/* astbox diff, undo, apply and discard: finds the run that is meant, and passes it on by its kind.
 */
#include "launcher/cli/changes.h"

#include <unistd.h>

#include "common/clock.h"
#include "launcher/modules/staging/report.h"
#include "launcher/modules/undo/recent.h"
#include "launcher/report/staged.h"

#define LAST "last"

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

/* The staged run that started last has a link of that name, even once it is applied. */
static bool last_is_staged(const struct invocation *invocation, const struct recent *journal,
                           bool is_to_land)
{
    const char *link =
        collection_dir(invocation->pool, invocation->host.state, COLLECTION_STAGED, LAST);
    struct stat status;
    if (lstat(link, &status) < 0)
        return false;
    if (!journal->id)
        return true;
    bool is_empty = access(link, F_OK) == 0 && !stage_has_changes(link);
    return timespec_ns(status.st_mtim) > journal->ended_ns && (is_to_land || !is_empty);
}

/* What IS_TO_LAND, or to be dropped, is only ever the newest run's. So that passes over no staged
 * run, and it does pass over the journals of `undo` and `apply`, which hold nothing. */
static int find_last(struct invocation *invocation, bool is_to_land, struct found_run *run)
{
    const char *state = invocation->host.state;
    struct recent journal = recent_last(invocation->pool, state, is_to_land);
    if (last_is_staged(invocation, &journal, is_to_land)) {
        *run = (struct found_run){.label.id = LAST, .collection = COLLECTION_STAGED};
        return 0;
    }
    if (!journal.id)
        return fail_input(&invocation->error, "there is no run with changes");
    if (!lookup_by_id(invocation->pool, state, COLLECTION_JOURNALS, journal.id, run))
        return fail_input(&invocation->error,
                          "the last run with changes, %s, was already discarded; 'astbox diff "
                          "--list' shows any others",
                          journal.id);
    return 0;
}

static int find_run(struct invocation *invocation, bool takes_paths, bool is_to_land,
                    struct found_run *run)
{
    if (check_operands(invocation, takes_paths) < 0)
        return -1;
    const char *word = invocation->operands.items[0];
    if (streq(word, LAST))
        return find_last(invocation, is_to_land, run);
    return lookup_changes(invocation->pool, invocation->host.state, word, run, &invocation->error);
}

static bool is_staged(const struct found_run *run)
{
    return run->collection == COLLECTION_STAGED;
}

static int list_runs(struct invocation *invocation)
{
    if (invocation->operands.count > 0)
        return fail_input(&invocation->error, "--list shows every run with changes, so name none");
    json_t *list = json_array();
    found_runs all = lookup_all_changes(invocation->pool, invocation->host.state);
    list_each(run, all) {
        if (is_staged(run) ? !stage_has_changes(run->dir) : !recent_log_time(run->dir))
            continue;
        json_t *item = json_run_label(&run->label);
        json_put(item, "staged", json_boolean(is_staged(run)));
        json_add(list, item);
    }
    return output_report(invocation, list, render_stages);
}

static int perform_diff(struct invocation *invocation)
{
    struct found_run run;
    if (option_given(invocation, OPTION_LIST))
        return list_runs(invocation);
    if (find_run(invocation, false, false, &run) < 0)
        return -1;
    return is_staged(&run) ? staged_diff(invocation, run.label.id) : direct_diff(invocation, &run);
}

static int perform_undo(struct invocation *invocation)
{
    struct found_run run;
    if (find_run(invocation, true, false, &run) < 0)
        return -1;
    if (is_staged(&run))
        return fail(&invocation->error,
                    "that run was staged, and has no journal to undo; 'astbox "
                    "discard %s' drops what has not been applied",
                    run.label.id);
    return direct_undo(invocation, &run, paths_given(invocation));
}

static int perform_apply(struct invocation *invocation)
{
    struct found_run run;
    if (find_run(invocation, true, true, &run) < 0)
        return -1;
    return is_staged(&run) ? staged_apply(invocation, run.label.id, paths_given(invocation))
                           : direct_apply(invocation, &run, paths_given(invocation));
}

static int perform_discard(struct invocation *invocation)
{
    struct found_run run;
    if (find_run(invocation, false, true, &run) < 0)
        return -1;
    return is_staged(&run) ? staged_discard(invocation, run.label.id)
                           : direct_discard(invocation, &run);
}

const struct command command_diff = {
    .name = "diff",
    .perform = perform_diff,
    .groups = GROUP_DIFF | GROUP_FORMAT,
    .operands = "RUN",
    .summary = "show what a run changed, held or staged: a summary, then a patch",
    .details = "RUN is an id, a name or 'last'. It may still be running.\n"
               "\n"
               "Examples:\n"
               "  astbox run -- make\n"
               "  astbox diff last\n"
               "  astbox diff last | git -C ../other-checkout apply\n"
               "\n"
               "Exit status: 0 shown; 1 it could not be, or not whole; 2 no such run.\n",
};

const struct command command_undo = {
    .name = "undo",
    .perform = perform_undo,
    .groups = GROUP_UNDO,
    .operands = "RUN [PATH...]",
    .summary = "put back what a run changed",
    .details =
        "RUN is an id, a name or 'last'. An undo can itself be undone, so a second 'undo last' is\n"
        "a redo. If an undo is cut short, run it again.\n"
        "\n"
        "Examples:\n"
        "  astbox undo last\n"
        "  astbox undo nightly src/main.c .git\n"
        "\n"
        "Exit status: 0 undone; 1 a path has changed since, and nothing was undone, or something\n"
        "could not be restored; 2 no such run or path.\n",
};

const struct command command_apply = {
    .name = "apply",
    .perform = perform_apply,
    .groups = GROUP_APPLY,
    .operands = "RUN [PATH...]",
    .summary = "land a run's staged changes, or files that it held",
    .details =
        "RUN is an id, a name or 'last'. If an apply is cut short, run it again.\n"
        "\n"
        "Examples:\n"
        "  astbox apply last\n"
        "  astbox apply last .vscode/tasks.json\n"
        "  astbox apply --protected nightly\n"
        "\n"
        "Exit status: 0 all has landed but what is held back; 1 a conflict, and nothing has\n"
        "landed, or a failure; 2 no such run or path.\n",
};

const struct command command_discard = {
    .name = "discard",
    .perform = perform_discard,
    .operands = "RUN",
    .summary = "drop a run's staged changes, or its journal and held files",
    .details = "RUN is an id, a name or 'last'.\n"
               "\n"
               "Examples:\n"
               "  astbox discard last\n"
               "\n"
               "Exit status: 0 dropped; 1 the run has not ended; 2 no such run.\n",
};
