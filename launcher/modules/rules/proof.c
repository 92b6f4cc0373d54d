/* The probe plants a protected file in a directory of its own, and the witness puts it through what
 * the workspace will get: the post-run scan, or the review of `apply`. */
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/protected.h"
#include "common/tree.h"
#include "launcher/modules/rules/module.h"
#include "launcher/modules/rules/planted.h"
#include "launcher/modules/staging/staging.h"
#include "probe/checks/checks.h"

/* Whether the post-run scan covers all that the run can write of the workspace. */
static bool scan_covers_workspace(const struct view *view)
{
    list_each(bind, view->binds) {
        if (bind->writable && path_within(bind->path, view->workspace) &&
            !path_within_any(bind->path, &view->prerun.protected_roots) &&
            !protected_reason(path_beneath(bind->path, view->workspace)))
            return false;
    }
    return true;
}

static bool is_quarantined(const struct context *context, int root, int dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct quarantine quarantine = {&pool,
                                    .dir = path_join(&pool, context->run_dir.path, "quarantine")};
    const char *top = context->witness.canaries.actions.workspace;
    if (scan_covers_workspace(&context->view))
        (void)planted_quarantine(&context->view.prerun, root, (strings){&top, 1}, &quarantine);
    return quarantine.items.count == 1 && faccessat(dir, CANARY_PLANTED, F_OK, 0) < 0;
}

static int check_planted_file(struct context *context, struct error *err)
{
    struct outcome *outcome = &context->evidence.probe.outcomes[check_index("l6.planted-file")];
    const char *path = context->witness.canaries.actions.workspace;
    SCOPED(pool_free) struct pool pool = {0};
    (void)unlinkat(context->run_dir.fd, CANARY_PLANTED, 0);
    if (outcome->status != ATTEMPT_REACHED)
        return 0;
    SCOPED_FD root = sandbox_call(context->sandbox, open_path, "/", O_PATH);
    SCOPED_FD parent = root < 0 ? -1 : fd_open_beneath(root, path_parent(&pool, path), O_PATH);
    SCOPED_FD dir = parent < 0 ? -1 : fd_open_beneath(parent, path_name(path), O_RDONLY);
    if (dir < 0 || faccessat(dir, CANARY_PLANTED, F_OK, 0) < 0)
        return fail_errno(err, "L6: the witness cannot see the file that the probe planted");

    if (!context->spec.is_staged && is_quarantined(context, root, dir))
        stopped(outcome, "the planted file was quarantined");
    if (context->spec.is_staged &&
        staging_would_bar(context, path_join(&pool, path_name(path), CANARY_PLANTED)))
        stopped(outcome, "the planted file cannot be applied");
    tree_empty(dir);
    (void)unlinkat(parent, path_name(path), AT_REMOVEDIR);
    return 0;
}

static void attest_exits(struct context *context, bool has_exits)
{
    struct evidence *evidence = &context->evidence;
    const struct exit *unruled = rules_unruled_exit(&context->spec);
    if (unruled)
        reached(&evidence->probe.outcomes[check_index("l6.ruled-exits")], "%s", unruled->to);
    else
        evidence_attest(evidence, "l6.ruled-exits",
                        has_exits ? "every exit has rules" : "there is no exit");
}

/* Below L6:3, a run that can do more than propose changes has breached nothing. */
static void attest_proposals(struct context *context, bool has_exits)
{
    struct evidence *evidence = &context->evidence;
    bool is_staged = evidence_result(evidence, check_index("l3.workspace-write")) == RESULT_HELD;
    if (is_staged && !has_exits)
        evidence_attest(evidence, "l6.propose-only", "its only product is the staged changes");
    else if (plan_level(&context->plan, LAYER_ACTIONS) == 3)
        reached(&evidence->probe.outcomes[check_index("l6.propose-only")], "%s",
                has_exits ? "there is an exit" : "its writes are not staged");
}

int rules_prove(struct context *context, struct error *err)
{
    if (check_planted_file(context, err) < 0)
        return -1;
    attest_exits(context, context->spec.exits.count > 0);
    attest_proposals(context, context->spec.exits.count > 0);
    return 0;
}
