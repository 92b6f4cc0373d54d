/* astbox diff, apply and discard: what becomes of a staged workspace. */
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "common/path.h"
#include "common/resolve.h"
#include "launcher/cli/changes.h"
#include "launcher/modules/staging/apply.h"
#include "launcher/modules/staging/helpers.h"
#include "launcher/modules/staging/report.h"

#define SCOPED_STAGE SCOPED(stage_close) struct stage

enum {
    MAX_HELD_LINES = 20,
    /* An editor's `git status` may rewrite the index at any moment. */
    MAX_ATTEMPTS = 4,
    RETRY_NS = 100 * 1000 * 1000,
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void say_if_lost(const struct stage *stage)
{
    if (stage_lost_a_run(stage))
        say("the last run to continue %s had its changes in memory, and they were lost; these are "
            "the earlier ones",
            stage->id);
}

int staged_diff(struct invocation *invocation, const char *run)
{
    struct error *err = &invocation->error;
    SCOPED_STAGE stage = STAGE_UNSET;
    struct staged_changes staged = {.stage = &stage};
    if (stage_open_to_look(invocation->pool, invocation->host.state, run, &stage, err) < 0 ||
        stage_review(&stage, &(struct review_options){0}, &staged.changes, err) < 0)
        return -1;
    if (stage.is_running)
        say("run %s is still running; these are its changes so far", stage.id);
    say_if_lost(&stage);
    struct change_report report = report_of_changes(&staged);
    if (output_changes(invocation, &report) < 0)
        return -1;
    if (!output_wants_patch(invocation))
        return EXIT_YES;
    return stage_write_patch(&stage, &staged.changes, STDOUT_FILENO, say, err);
}

/* A link at the end of a path is meant itself. */
static int select_path(struct invocation *invocation, const struct stage *stage, const char *typed,
                       strings *paths)
{
    struct pool *pool = invocation->pool;
    char start[PATH_MAX];
    if (!getcwd(start, sizeof start))
        return fail_errno(&invocation->error, "cannot tell the current folder");
    const char *path = path_tidy(pool, path_join(pool, start, typed));
    bool is_name = !streq(path_name(path), "..");
    struct resolved dir;
    if (!path_is_plain(path) || stage_tree_of(stage, path) == SIZE_MAX) {
        if (resolve_path(pool, is_name ? path_parent(pool, path) : path, &dir) == 0 && dir.path)
            path = is_name ? path_join(pool, dir.path, path_name(path)) : dir.path;
    }
    list_each(gitdir, stage->gitdirs) {
        if (path_within(path, *gitdir) && !streq(path, *gitdir))
            return fail_input(&invocation->error, "a repository's own files land together; name %s",
                              stage_show(stage, *gitdir));
    }
    list_add(pool, *paths, path);
    return 0;
}

static int read_options(struct invocation *invocation, const struct stage *stage, strings paths,
                        struct review_options *options)
{
    bool marks = option_given(invocation, OPTION_MERGE);
    bool overwrites = option_given(invocation, OPTION_OVERWRITE);
    *options = (struct review_options){.selection.lands_protected =
                                           option_given(invocation, OPTION_PROTECTED),
                                       .resolution = marks        ? RESOLVE_MARK
                                                     : overwrites ? RESOLVE_OVERWRITE
                                                                  : RESOLVE_NOTHING};
    if (marks && overwrites)
        return fail_input(&invocation->error, "give --merge or --overwrite, and not both");
    if (stage->is_ruled && options->selection.lands_protected)
        return fail(&invocation->error,
                    "run %s was bound by L6, so no protected path of it can be applied", stage->id);
    list_each(path, paths) {
        if (select_path(invocation, stage, *path, &options->selection.paths) < 0)
            return -1;
    }
    return 0;
}

static int check_named(const struct stage *stage, const change_list *changes, const strings *paths,
                       struct error *err)
{
    list_each(path, *paths) {
        const struct change *change = changes_find(changes, *path);
        if (!change && changes_beneath(changes, *path).count == 0)
            return fail_input(err, "run %s has no change at %s", stage->id,
                              stage_show(stage, *path));
        if (change && change->hold)
            return fail(err, "nothing was applied, as %s cannot land: %s", stage_show(stage, *path),
                        change->why_held);
    }
    return 0;
}

static int refuse_conflicts(const struct stage *stage, const change_list *changes,
                            const struct selection *selection, struct error *err)
{
    bool can_be_resolved = true;
    size_t count = 0;
    list_each(change, *changes) {
        if (!change_blocks(change, selection))
            continue;
        say("conflict: %s: %s", stage_show(stage, change->path), change->conflict);
        can_be_resolved &= change->can_be_resolved;
        count++;
    }
    if (count == 0)
        return 0;
    (void)fail(err, "nothing was applied, because of %zu conflict%s", count, plural(count));
    if (can_be_resolved)
        return fail_advise(err,
                           "'astbox apply --merge %s' lands both sides, for you to choose between",
                           stage->id);
    return fail_advise(err,
                       "both sides are kept, and 'astbox apply %s PATH...' lands other paths alone",
                       stage->id);
}

static void announce(const struct stage *stage, const change_list *changes,
                     const struct selection *selection)
{
    size_t held[HOLD_DROPPED + 1] = {0};
    size_t lines = 0;
    size_t applied = 0;
    size_t unselected = 0;
    list_each(change, *changes) {
        const char *path = stage_show(stage, change->path);
        if (!selection_has(selection, change)) {
            unselected += change_is_open(change);
            continue;
        }
        held[change->hold]++;
        applied += !change->hold && change->progress != PROGRESS_SKIPPED;
        if (change->hold && lines++ < MAX_HELD_LINES)
            say("%s %s: %s", change->hold == HOLD_DROPPED ? "dropped" : "held back", path,
                change->why_held);
        bool needs_the_user =
            change->aside || change->merged || path_within_any(change->path, &stage->gitdirs);
        if (!change->hold && change->note && (needs_the_user || lines++ < MAX_HELD_LINES))
            say("%s: %s", path, change->note);
        if (change_is_due(change, selection) && S_ISREG(change->staged) &&
            (change->staged & (S_ISUID | S_ISGID)))
            say("%s landed without its setuid and setgid bits", path);
    }
    if (lines > MAX_HELD_LINES)
        say("and %zu more", lines - MAX_HELD_LINES);
    const char *id = stage->id;
    say("applied %zu change%s of run %s to %s", applied, plural(applied), id, stage->workspace);
    if (held[HOLD_PROTECTED] > 0)
        say("'astbox apply --protected %s' lands the protected paths too", id);
    if (unselected + held[HOLD_PROTECTED] + held[HOLD_BARRED] > 0)
        say("what %s stays staged until 'astbox discard %s'",
            unselected > 0 ? "has not landed" : "was held back", id);
}

static int attempt_apply(struct stage *stage, const struct review_options *options,
                         struct error *err)
{
    const struct selection *selection = &options->selection;
    change_list changes;
    if (stage_review(stage, options, &changes, err) < 0 ||
        check_named(stage, &changes, &selection->paths, err) < 0 ||
        refuse_conflicts(stage, &changes, selection, err) < 0 ||
        changes_apply(stage, &changes, selection, err) < 0)
        return -1;
    announce(stage, &changes, selection);
    return 0;
}

int staged_apply(struct invocation *invocation, const char *run, strings paths)
{
    struct error *err = &invocation->error;
    SCOPED_STAGE stage = STAGE_UNSET;
    struct review_options options;
    if (stage_open(invocation->pool, invocation->host.state, run, &stage, err) < 0 ||
        read_options(invocation, &stage, paths, &options) < 0 ||
        changes_claim_trees(&stage, err) < 0)
        return -1;
    bool has_lost = stage_lost_a_run(&stage);
    say_if_lost(&stage);
    for (int attempt = 1; attempt_apply(&stage, &options, err) < 0; attempt++) {
        if (err->code != ESTALE || attempt == MAX_ATTEMPTS)
            return -1;
        (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
    return has_lost ? EXIT_NO : EXIT_YES;
}

int staged_discard(struct invocation *invocation, const char *run)
{
    struct error *err = &invocation->error;
    SCOPED_STAGE stage = STAGE_UNSET;
    /* One that cannot be read can still be dropped. */
    if (stage_open(invocation->pool, invocation->host.state, run, &stage, err) < 0 && stage.fd < 0)
        return -1;
    change_list changes;
    if (changes_are_half_applied(&stage)) {
        say("an apply of run %s was cut short, and what had landed stays", stage.id);
        (void)files_override_modes();
        if (stage_review(&stage, &(struct review_options){0}, &changes, err) == 0)
            changes_remove_drafts(&changes);
    }
    (void)stage_store_changes(&stage, &(change_list){0},
                              &invocation->error); /* the disk may be full */
    if (stage_remove(&stage, &invocation->error) < 0)
        return -1;
    say("discarded the changes of run %s", stage.id);
    return EXIT_YES;
}
