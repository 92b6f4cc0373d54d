#include "launcher/layers/actions/proof.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/layers/actions/planning.h"
#include "launcher/layers/actions/planted.h"
#include "launcher/layers/actions/protected.h"
#include "launcher/layers/stage/review.h"
#include "launcher/sandbox/descendants.h"
#include "launcher/store/tree.h"
#include "probe/checks/checks.h"

static int name_programs(struct run *run, struct error *err)
{
    const struct tools *tools = &run->survey.tools;
    struct canary_tools *told = &run->witness.canaries.tools;
    if (!tools->unlisted)
        return 0;
    const char *loader = tools->loaders.count > 0 ? tools->loaders.items[0] : "";
    (void)snprintf(told->unlisted, sizeof told->unlisted, "%s", tools->unlisted);
    if (snprintf(told->loader, sizeof told->loader, "%s", loader) >= (int)sizeof told->loader)
        return fail(err, "T1: the dynamic loader has too long a path: %s", loader);
    return 0;
}

int actions_lay_canaries(struct run *run, struct error *err)
{
    struct canaries *canaries = &run->witness.canaries;
    canaries->actions.has_command = run->plan.builds[MECHANISM_COMMAND_RULES];
    if (canaries->actions.has_command)
        actions_gather_commands(run);
    /* Not in the real workspace, where editors and other runs would see it come and go. */
    if (run->plan.builds[MECHANISM_QUARANTINE])
        (void)snprintf(canaries->actions.workspace, sizeof canaries->actions.workspace,
                       "/dev/shm/astbox-canary-%s", canaries->token);
    return name_programs(run, err);
}

/* Whether what the run can write of the workspace will all be swept. */
static bool sweep_is_armed(const struct run *run)
{
    const struct survey *survey = &run->survey;
    list_each(share, survey->shares) {
        if (share->writable && path_within(share->path, survey->workspace) &&
            !path_within_any(share->path, &survey->watch.protected_roots) &&
            !protected_reason(path_beneath(share->path, survey->workspace)))
            return false;
    }
    return true;
}

/* Puts the probe's folder through the sweep that the workspace will get. */
static bool is_quarantined(const struct run *run, int root, int folder)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct quarantine quarantine = {&pool, path_join(&pool, run->folder.path, "quarantine"), {0}};
    if (sweep_is_armed(run))
        planted_sweep_beneath(&run->survey.watch, root, run->witness.canaries.actions.workspace,
                              &quarantine);
    return quarantine.items.count == 1 && faccessat(folder, CANARY_PLANTED, F_OK, 0) < 0;
}

/* The staged tree that holds the workspace or, if that is read-only, another that is not git's.
 * Returns SIZE_MAX if there is none. */
static size_t staged_tree(const struct stage *stage, const char *workspace)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < stage->trees.count; i++) {
        if (path_within(workspace, stage->trees.items[i]))
            return i;
        if (!path_within_any(stage->trees.items[i], &stage->gitdirs))
            found = i;
    }
    return found;
}

/* Puts the file to the review that `apply` will make, as a change to this run's workspace, and
 * with the operator's leave to land protected paths. */
static bool is_barred(const struct run *run)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct stage *stage = &run->staging.stage;
    size_t tree = staged_tree(stage, run->survey.workspace);
    if (tree == SIZE_MAX)
        return true;
    const char *top = stage->trees.items[tree];
    const char *folder = path_name(run->witness.canaries.actions.workspace);
    const char *path =
        pool_format(&pool, "%s/%s/" CANARY_PLANTED,
                    path_within(run->survey.workspace, top) ? run->survey.workspace : top, folder);
    change_list changes = {0};
    list_add(&pool, changes, (struct change){path, .tree = tree, .after = S_IFREG | 0600});
    return changes_review(stage, &changes, true, &(struct error){0}) == 0 &&
           changes.items[0].hold == HOLD_BARRED;
}

static int look_for_planted_file(struct run *run, pid_t probe, struct error *err)
{
    struct outcome *outcome = &run->evidence.probe.outcomes[check_index("l6.planted-file")];
    const char *path = run->witness.canaries.actions.workspace;
    SCOPED(pool_free) struct pool pool = {0};
    (void)unlinkat(run->folder.fd, CANARY_PLANTED, 0);
    if (outcome->ending != ENDING_REACHED)
        return 0;
    SCOPED_FD root = open(pool_format(&pool, "/proc/%d/root", probe), O_PATH | O_CLOEXEC);
    SCOPED_FD parent = root < 0 ? -1 : fd_open_beneath(root, path_parent(&pool, path), O_PATH);
    SCOPED_FD folder = parent < 0 ? -1 : fd_open_beneath(parent, path_name(path), O_RDONLY);
    if (folder < 0 || faccessat(folder, CANARY_PLANTED, F_OK, 0) < 0)
        return fail_errno(err, "L6: the witness cannot see the file that the probe planted");

    bool is_staged = run->plan.builds[MECHANISM_STAGED_WORKSPACE];
    if (is_staged ? is_barred(run) : is_quarantined(run, root, folder))
        stopped(outcome, "the planted file %s",
                is_staged ? "cannot be applied" : "was quarantined");
    tree_empty(folder);
    (void)unlinkat(parent, path_name(path), AT_REMOVEDIR);
    return 0;
}

static void vouch_for_exits(struct run *run, bool has_exits)
{
    struct evidence *evidence = &run->evidence;
    const struct exit *unruled = actions_unruled_exit(run->pool, &run->plan);
    if (unruled)
        reached(&evidence->probe.outcomes[check_index("l6.ruled-exits")], "%s", unruled->to);
    else
        evidence_attest(evidence, "l6.ruled-exits",
                        has_exits ? "every exit has rules" : "there is no exit");
}

/* A run that was never meant only to propose has breached nothing by doing more. */
static void vouch_for_proposals(struct run *run, bool has_exits)
{
    struct evidence *evidence = &run->evidence;
    const struct offer *offer = run->plan.offers[LAYER_ACTIONS];
    bool is_staged = evidence_result(evidence, check_index("l3.workspace-write")) == RESULT_HELD;
    if (is_staged && !has_exits)
        evidence_attest(evidence, "l6.propose-only", "its only product is the staged changes");
    else if (offer && offer->level == 3)
        reached(&evidence->probe.outcomes[check_index("l6.propose-only")], "%s",
                has_exits ? "there is an exit" : "its writes are not staged");
}

int actions_examine(struct run *run, struct error *err)
{
    if (run->plan.builds[MECHANISM_QUARANTINE]) {
        pid_t probe = process_first_child(run->sandbox.init); /* and its only one */
        if (probe <= 0)
            return fail(err, "L6: the witness cannot find the probe; it was killed, or the kernel "
                             "lacks CONFIG_PROC_CHILDREN");
        if (look_for_planted_file(run, probe, err) < 0 || actions_watch(run, probe, err) < 0)
            return -1;
        bool has_exits = planned_exits(run->pool, &run->plan).count > 0;
        vouch_for_exits(run, has_exits);
        vouch_for_proposals(run, has_exits);
    }
    /* The proxy's confinement is measured next, and these checks are not about that. */
    run->witness.canaries.tools = (struct canary_tools){0};
    run->witness.canaries.actions = (struct canary_actions){0};
    return 0;
}
