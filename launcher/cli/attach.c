/* astbox attach: takes up a detachable run in this terminal, or shows how it ended. */
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/cli/attach_client.h"
#include "launcher/core/state/endings.h"
#include "launcher/core/state/runs.h"
#include "launcher/engine/session/client.h"
#include "launcher/modules/agent/agent.h"

/* With no RUN, the first of these that any run of this workspace fits is meant. */
enum candidate {
    CANDIDATE_DETACHED,
    CANDIDATE_ATTACHED,
    CANDIDATE_ENDED,
    CANDIDATE_COUNT,
};

static found_runs list_candidates(const struct invocation *invocation, enum candidate kind)
{
    struct pool *pool = invocation->pool;
    if (kind == CANDIDATE_ENDED)
        return lookup_all(pool, invocation->host.state, COLLECTION_ENDINGS);
    found_runs live = lookup_all(pool, invocation->host.state, COLLECTION_LIVE);
    found_runs fitting = {0};
    list_each(run, live) {
        if (run_dir_has(run->dir, RUN_DETACHABLE_FILE) &&
            run_dir_has(run->dir, RUN_DETACHED_FILE) == (kind == CANDIDATE_DETACHED))
            list_add(pool, fitting, *run);
    }
    return fitting;
}

static const char *join_ids(struct pool *pool, const found_runs *runs)
{
    SCOPED(buf_free) struct buf ids = {0};
    list_each(run, *runs)
        buf_format(&ids, "%s%s", ids.length ? ", " : "", run->label.id);
    return pool_copy(pool, buf_text(&ids));
}

/* Those of the workspace that we are in; failing that, those of its --worktree checkouts. */
static found_runs choose_nearest(const struct invocation *invocation, const found_runs *runs)
{
    struct pool *pool = invocation->pool;
    const char *here = invocation->host.current_dir;
    found_runs own = {0};
    found_runs in_worktrees = {0};
    list_each(run, *runs) {
        if (!here || !*run->label.workspace)
            continue;
        if (path_within(here, run->label.workspace))
            list_add(pool, own, *run);
        else if (path_within(here, agent_project(pool, run->label.workspace)))
            list_add(pool, in_worktrees, *run);
    }
    return own.count > 0 ? own : in_worktrees;
}

static int find_for_workspace(struct invocation *invocation, struct found_run *found)
{
    struct pool *pool = invocation->pool;
    found_runs elsewhere = {0};
    for (enum candidate kind = 0; kind < CANDIDATE_COUNT; kind++) {
        found_runs all = list_candidates(invocation, kind);
        found_runs ours = choose_nearest(invocation, &all);
        list_each(run, all)
            list_add(pool, elsewhere, *run);
        if (ours.count > 1 && kind != CANDIDATE_ENDED)
            return fail_input(&invocation->error,
                              "this workspace has %zu runs; give one id: %.512s", ours.count,
                              join_ids(pool, &ours));
        if (ours.count > 0) {
            *found = ours.items[ours.count - 1];
            return 0;
        }
    }
    if (elsewhere.count == 0)
        return fail_input(&invocation->error, "there is no detachable run; 'astbox agent' and "
                                              "'astbox run --detachable' start one");
    return fail_input(&invocation->error,
                      "this workspace has no detachable run; give the id of another's: %.512s",
                      join_ids(pool, &elsewhere));
}

static int find_run(struct invocation *invocation, struct found_run *found)
{
    const char *state = invocation->host.state;
    if (invocation->operands.count == 0)
        return find_for_workspace(invocation, found);
    const char *word = invocation->operands.items[0];
    if (lookup_run(invocation->pool, state, COLLECTION_LIVE, word, found, &invocation->error) == 0)
        return 0;
    return lookup_run(invocation->pool, state, COLLECTION_ENDINGS, word, found, &(struct error){0});
}

static int show_ending(struct invocation *invocation, const struct found_run *run)
{
    struct ending ending;
    if (ending_read(invocation->pool, run, &ending, &invocation->error) < 0)
        return -1;
    if (fd_write_all(STDOUT_FILENO, ending.output, strlen(ending.output)) < 0 ||
        fd_write_all(STDERR_FILENO, ending.messages, strlen(ending.messages)) < 0)
        return fail_errno(&invocation->error, "cannot show how run %s ended", run->label.id);
    say("run %s ended while it was detached, with status %d", run->label.id, ending.exit_code);
    ending_remove(invocation->host.state, run->label.id);
    return ending.exit_code;
}

static int perform_attach(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    if (invocation->operands.count > 1)
        return fail_input(err, "attach takes one run; 'astbox ps' lists them");
    struct found_run run;
    if (find_run(invocation, &run) < 0)
        return -1;
    if (run.collection == COLLECTION_ENDINGS)
        return show_ending(invocation, &run);
    if (attach_find_terminal() < 0)
        return fail_input(err, "attach needs a terminal; over ssh, 'ssh -t' gives one");

    SCOPED(session_disconnect) struct session_client client = SESSION_CLIENT_UNSET;
    if (session_call(&run, VERB_ATTACH, &client, err) == 0)
        return attach_client_run(invocation, client.connection, NULL);
    if (!client.is_too_late)
        return -1;
    session_await_end(&run);
    return lookup_by_id(invocation->pool, invocation->host.state, COLLECTION_ENDINGS, run.label.id,
                        &run)
               ? show_ending(invocation, &run)
               : -1;
}

const struct command command_attach = {
    .name = "attach",
    .perform = perform_attach,
    .runs_a_command = true,
    .operands = "[RUN]",
    .summary = "take up a run whose terminal was closed",
    .details =
        "It works on the runs of 'astbox agent' and 'astbox run --detachable', and takes over\n"
        "from a terminal that is still attached. With no RUN, it takes this workspace's.\n"
        "If the run has ended meanwhile, it shows its last output and its summary.\n"
        "\n"
        "Examples:\n"
        "  astbox attach\n"
        "  astbox attach last\n"
        "\n"
        "Exit status: that of 'astbox run'; 129 if it was detached again, and the run goes on.\n",
};
