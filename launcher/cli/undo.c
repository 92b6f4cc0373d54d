/* astbox diff, undo, apply and discard, for a run that wrote to the host itself. */
#include <unistd.h>

#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/cli/changes.h"
#include "launcher/modules/undo/helpers.h"
#include "launcher/modules/undo/plan.h"
#include "launcher/modules/undo/report.h"
#include "launcher/modules/undo/restore.h"
#include "launcher/modules/undo/retention.h"
#include "launcher/modules/undo/review.h"

enum {
    MAX_LINES = 100
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const char *show(const struct journal *journal, const char *path)
{
    return change_show(journal->label.workspace, path);
}

static int open_named(struct invocation *invocation, const struct found_run *run,
                      struct journal *journal)
{
    if (files_override_modes() < 0)
        return fail_errno(&invocation->error, "cannot map your id into a user namespace");
    return journal_open(invocation->pool, invocation->host.state, run, journal, &invocation->error);
}

static int load(struct journal *journal, struct error *err)
{
    if (journal_lock(journal, err) < 0 || journal_read(journal, err) < 0)
        return -1;
    return journal_needs_recovery(journal) && journal_recover(journal, say, err) < 0 ? -1 : 0;
}

/* A path is taken from the current directory if that is in a tree of the run, and otherwise from
 * its workspace, as `diff` shows it. It need not exist, so no link in it is followed. */
static int resolve_paths(struct invocation *invocation, const struct journal *journal,
                         strings typed, strings *paths)
{
    struct pool *pool = invocation->pool;
    const char *here = invocation->host.current_dir;
    const char *base = here && journal_tree_of(journal, here) ? here : journal->label.workspace;
    list_each(word, typed) {
        if (!**word)
            return fail_input(&invocation->error, "a path cannot be empty");
        const char *path = "/";
        strings parts = text_split(pool, path_join(pool, base, *word), "/");
        list_each(part, parts) {
            struct resolved real;
            if (!streq(*part, "."))
                path = streq(*part, "..") ? path_parent(pool, path) : path_join(pool, path, *part);
            if (!journal_tree_of(journal, path) && resolve_existing(pool, path, &real))
                path = real.path; /* but for one on the way to a tree */
        }
        list_add(pool, *paths, path);
    }
    return 0;
}

int direct_diff(struct invocation *invocation, const struct found_run *run)
{
    struct error *err = &invocation->error;
    SCOPED_JOURNAL journal = JOURNAL_UNSET;
    if (open_named(invocation, run, &journal) < 0)
        return -1;
    bool is_locked = journal_lock(&journal, err) == 0;
    struct journal_report report;
    if (journal_read(&journal, err) < 0 ||
        (is_locked && journal_needs_recovery(&journal) && journal_recover(&journal, say, err) < 0))
        return -1;
    journal_unlock(&journal); /* a pager may keep this process waiting */
    if (journal_review(&journal, NULL, err) < 0 || journal_report_make(&journal, &report, err) < 0)
        return -1;
    struct change_report rows = journal_report_rows(&report);
    if (output_changes(invocation, &rows) < 0)
        return -1;
    return output_wants_patch(invocation) ? journal_write_patch(&report, STDOUT_FILENO, say, err)
                                          : EXIT_YES;
}

static void list_obstacles(const struct journal *journal)
{
    size_t count = 0;
    list_each(change, journal->changes) {
        bool is_lost = change->status == PATH_CHANGED && change->log.why_lost;
        if (change->obstacle && count++ < MAX_LINES)
            say("%s %s: %s", is_lost ? "cannot undo" : "conflict:", show(journal, change->log.path),
                change->obstacle);
    }
    if (count > MAX_LINES)
        say("and %zu more, which 'astbox diff --summary %s' marks", count - MAX_LINES,
            journal->label.id);
}

static int restore(struct journal *journal, struct recorder *recorder, const struct undo_plan *plan,
                   struct error *err)
{
    const char *id = journal->label.id;
    int is_kept = 0;
    if ((plan->due > 0 || recorder->log >= 0) &&
        (recorder_begin(recorder, journal, VERB_UNDO, err) < 0 ||
         undo_restore(journal, recorder, err) < 0 ||
         (is_kept = recorder_finish(recorder, journal, err)) < 0))
        return fail_advise(err, "fix that, and run 'astbox undo %s' again to finish", id);
    if (is_kept)
        say("undid %zu change%s of run %s in %s; 'astbox undo %s' takes that back", plan->due,
            plural(plan->due), id, journal->label.workspace, recorder->journal.label.id);
    else if (plan->lost + plan->conflicts == 0)
        say("run %s has nothing left to undo", id);
    return 0;
}

int direct_undo(struct invocation *invocation, const struct found_run *run, strings typed)
{
    struct error *err = &invocation->error;
    const char *id = run->label.id;
    SCOPED_JOURNAL journal = JOURNAL_UNSET;
    SCOPED_RECORDER recorder = RECORDER_UNSET;
    strings paths = {0};
    struct undo_plan plan;
    if (open_named(invocation, run, &journal) < 0 ||
        resolve_paths(invocation, &journal, typed, &paths) < 0 || load(&journal, err) < 0 ||
        recorder_resume(&recorder, &journal, VERB_UNDO, err) < 0 ||
        journal_review(&journal, recorder.log >= 0 ? &recorder.journal : NULL, err) < 0 ||
        undo_plan(&journal, paths, &plan, err) < 0)
        return -1;
    if (journal.head.is_pruned)
        return fail(err, "the changes of run %s have been pruned; only what it held is left", id);
    list_obstacles(&journal);
    if (plan.conflicts > 0 && !option_given(invocation, OPTION_SKIP_CONFLICTS))
        return fail(
            err,
            "nothing was undone, because of %zu conflict%s; 'astbox undo %s PATH...' undoes "
            "the paths that you name, and --skip-conflicts all but these",
            plan.conflicts, plural(plan.conflicts), id);
    if (restore(&journal, &recorder, &plan, err) < 0)
        return -1;
    if (plan.spared > 0)
        say("left %zu new file%s in place, as one may be all that remains of what was lost; name "
            "a file to remove it",
            plan.spared, plural(plan.spared));
    if (plan.lost > 0)
        return fail(err, "%zu file%s could not be restored", plan.lost, plural(plan.lost));
    if (journal.head.is_incomplete && paths.count == 0)
        return fail(
            err,
            "the log of run %s stops early, and what the run changed after that cannot be undone",
            id);
    return EXIT_YES;
}

static bool is_named(const struct journal_hold *hold, strings paths, bool wants_protected)
{
    return paths.count > 0 ? path_within_any(hold->path, &paths)
                           : wants_protected && !hold_is_gits(hold);
}

static int choose_held(struct invocation *invocation, const struct journal *journal, strings paths,
                       landing_list *chosen)
{
    list_each(hold, journal->head.holds) {
        if (is_named(hold, paths, option_given(invocation, OPTION_PROTECTED)))
            list_add(invocation->pool, *chosen, (struct landing){.hold = hold});
    }
    list_each(path, paths) {
        bool is_held = false;
        list_each(landing, *chosen)
            is_held |= path_within(landing->hold->path, *path);
        if (!is_held)
            return fail_input(&invocation->error,
                              "run %s holds nothing at %s; 'astbox apply %s' lists what it does",
                              journal->label.id, show(journal, *path), journal->label.id);
    }
    return 0;
}

static int refuse_conflicts(struct invocation *invocation, const struct journal *journal,
                            const landing_list *chosen)
{
    size_t count = 0;
    bool overwriting_helps = true;
    list_each(landing, *chosen) {
        if (held_review(journal, landing, option_given(invocation, OPTION_OVERWRITE),
                        &invocation->error) < 0)
            return -1;
        if (!landing->conflict)
            continue;
        say("conflict: %s: %s", show(journal, landing->hold->path), landing->conflict);
        overwriting_helps &= landing->can_be_overwritten;
        count++;
    }
    if (count == 0)
        return 0;
    return fail(&invocation->error, "nothing was applied, because of %zu conflict%s%s", count,
                plural(count),
                overwriting_helps ? "; --overwrite lets the run's side win, and can be undone"
                                  : "");
}

static int land(struct journal *journal, const landing_list *chosen, struct error *err)
{
    SCOPED_RECORDER recorder = RECORDER_UNSET;
    if (recorder_resume(&recorder, journal, VERB_APPLY, err) < 0 ||
        recorder_begin(&recorder, journal, VERB_APPLY, err) < 0)
        return -1;
    int result = held_land(journal, chosen, &recorder, err);
    int is_kept = recorder_finish(&recorder, journal, result < 0 ? &(struct error){0} : err);
    if (result < 0 || is_kept < 0)
        return -1;
    say("applied %zu held file%s of run %s", chosen->count, plural(chosen->count),
        journal->label.id);
    if (is_kept)
        say("'astbox undo %s' takes that back", recorder.journal.label.id);
    return 0;
}

static void list_held(const struct journal *journal, bool only_gits)
{
    size_t count = 0;
    list_each(hold, journal->head.holds) {
        if ((!only_gits || hold_is_gits(hold)) && count++ < MAX_LINES)
            say("held %s: %s", show(journal, hold->path), hold->why);
    }
    if (count > MAX_LINES)
        say("and %zu more", count - MAX_LINES);
    if (count > 0)
        say("'astbox diff %s' shows each, and 'astbox apply %s PATH' lands it", journal->label.id,
            journal->label.id);
}

int direct_apply(struct invocation *invocation, const struct found_run *run, strings typed)
{
    struct error *err = &invocation->error;
    SCOPED_JOURNAL journal = JOURNAL_UNSET;
    strings paths = {0};
    landing_list chosen = {0};
    if (open_named(invocation, run, &journal) < 0 ||
        resolve_paths(invocation, &journal, typed, &paths) < 0 || load(&journal, err) < 0 ||
        choose_held(invocation, &journal, paths, &chosen) < 0 ||
        refuse_conflicts(invocation, &journal, &chosen) < 0 ||
        (chosen.count > 0 && land(&journal, &chosen, err) < 0))
        return -1;
    if (paths.count > 0)
        return EXIT_YES;
    bool wants_protected = option_given(invocation, OPTION_PROTECTED);
    list_held(&journal, wants_protected);
    if (journal.head.holds.count == 0)
        say("run %s was not staged and holds nothing, so there is nothing to apply", run->label.id);
    else if (!wants_protected)
        return fail(
            err, "nothing was applied; name the paths, or give --protected for all but git's own");
    return EXIT_YES;
}

int direct_discard(struct invocation *invocation, const struct found_run *run)
{
    struct error *err = &invocation->error;
    SCOPED_JOURNAL journal = JOURNAL_UNSET;
    /* One that cannot be read can still be dropped. */
    if ((open_named(invocation, run, &journal) < 0 && journal.dir.fd < 0) ||
        journal_lock(&journal, err) < 0)
        return -1;
    if (journal_read(&journal, err) == 0 && journal_needs_recovery(&journal))
        (void)journal_recover(&journal, say, err);
    journal_discard(&journal);
    say("discarded the journal of run %s, with what it held; its changes to the host stay",
        run->label.id);
    return EXIT_YES;
}
