#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/inotify.h"
#include "common/path.h"
#include "common/protected.h"
#include "common/quantity.h"
#include "launcher/modules/ask/ask.h"
#include "launcher/modules/secrets/secrets.h"
#include "launcher/modules/writes/state.h"

enum {
    FINISH_MS = 600 * 1000 /* between two messages; it may have gigabytes to keep */
};

static int parse_budget(void *self, const struct key_input *input)
{
    struct writes *writes = self;
    if (quantity_parse(QUANTITY_SIZE, input->node->text, &writes->budget, input->err) < 0)
        return fail_within(input->err, "%s", input->node->origin);
    return 0;
}

static const struct key keys[] = {
    {"filesystem.undo_budget", "--undo-budget", NULL, "SIZE",
     "save at most this much for 'astbox undo' (default 4G)", KEY_TEXT, .parse = parse_budget},
    {0},
};

static int writes_plan(void *self, struct context *context, struct error *err)
{
    (void)self;
    (void)err;
    if (context->spec.brokers_writes && !context->spec.is_staged)
        writes_plan_guards(context);
    return 0;
}

static int writes_adjust(void *self, struct context *context, struct error *err)
{
    const struct writes *writes = self;
    struct spec *spec = &context->spec;
    (void)err;
    if (spec->brokers_writes)
        writes_fill_rules(context, writes->budget);
    if (spec->writes.trees.count > 0)
        spec->traps |= spec->is_staged ? TRAP_RENAMES : TRAP_WRITES;
    spec->writes.refuses_calls = (spec->traps & TRAP_WRITES) && !(spec->traps & TRAP_REFUSED) &&
                                 (spec->filters & FILTER_ALLOW_LIST);
    if (spec->writes.refuses_calls)
        spec->traps |= TRAP_UNLISTED;
    spec->writes.asks = ask_is_on(context) && (spec->traps & TRAP_WRITES);
    spec->writes.checks_index = secrets_search(context)->is_monitored;
    return 0;
}

/* Root's broker has the sandbox's unprivileged id. */
static int create_journal(struct writes *writes, struct context *context, struct error *err)
{
    const struct spec *spec = &context->spec;
    if (journal_dir_create(context->pool, context->view.state, &context->label, spec->writes.trees,
                           &writes->journal, err) < 0)
        return -1;
    uid_t id = spec->unprivileged_id;
    writes->data = fd_open_beneath(writes->journal.fd, JOURNAL_DATA_DIR, O_PATH | O_DIRECTORY);
    if (writes->data < 0 || (id && fchownat(writes->data, "", id, id, AT_EMPTY_PATH) < 0))
        return fail_errno(err, "cannot write in %s", writes->journal.path);
    context->fds.writes.journal = path_join(context->pool, writes->journal.path, JOURNAL_DATA_DIR);
    context->quarantine.dir = context->fds.writes.journal;
    return 0;
}

static int writes_prepare(void *self, struct context *context, struct error *err)
{
    struct writes *writes = self;
    int ends[2];
    writes->context = context;
    if (!spec_has_broker(&context->spec))
        return 0;
    if (channel_open(ends) < 0)
        return fail_errno(err, "L3: cannot open a channel to the write broker");
    writes->channel = ends[0];
    context->fds.writes.channel = ends[1];
    context->fds.writes.claims = secrets_claims(context);
    return context->command && (context->spec.traps & TRAP_WRITES)
               ? create_journal(writes, context, err)
               : 0;
}

static void note_end(struct writes *writes)
{
    loop_close_fd(writes->context->loop, &writes->watch, &writes->channel);
    writes->has_gone = !writes->is_done;
}

static int fail_gone(struct error *err)
{
    return fail(err, "the write broker has died, or has sent a message that is not valid");
}

static void handle_channel(void *data, uint32_t events)
{
    struct writes *writes = data;
    struct error err;
    (void)events;
    if (writes_receive(writes))
        return;
    note_end(writes);
    if (writes->has_gone && writes->context->phase >= PHASE_RUNNING && fail_gone(&err) < 0)
        context_fail(writes->context, &err);
}

/* The workspace or, if that is read-only, a writable grant in it. */
static void choose_place_to_plant(struct context *context)
{
    struct canary_actions *canary = &context->witness.canaries.actions;
    const char *workspace = context->view.workspace;
    const char *dir = workspace;
    list_each(tree, context->spec.writes.trees) {
        if (!view_is_writable(&context->view, dir) && path_within(*tree, workspace) &&
            !protected_reason(path_beneath(*tree, workspace)))
            dir = *tree;
    }
    (void)snprintf(canary->workspace, sizeof canary->workspace, "%s", dir);
    canary->has_broker = view_is_brokered(context, dir);
    canary->has_paths = context->spec.writes.is_ruled;
}

static int writes_attach(void *self, struct context *context, struct error *err)
{
    struct writes *writes = self;
    (void)err;
    fd_close(&context->fds.writes.channel);
    writes->watch = (struct watch){handle_channel, .data = writes};
    loop_watch(context->loop, &writes->watch, writes->channel, EPOLLIN);
    choose_place_to_plant(context);
    return 0;
}

static int writes_commit(void *self, struct context *context, struct error *err)
{
    const struct writes *writes = self;
    return writes->has_gone && context->verdict.met ? fail_gone(err) : 0;
}

static void writes_start(void *self, struct context *context)
{
    const struct writes *writes = self;
    struct error err;
    if (writes->channel >= 0 &&
        channel_send(writes->channel, &(int){WRITES_START}, sizeof(int)) < 0 && errno != EPIPE) {
        error_set(&err, ERROR_FAILED, errno, "cannot tell the write broker to start");
        context_fail(context, &err);
    }
}

static void writes_stop(void *self, struct context *context)
{
    struct writes *writes = self;
    writes_stop_asking(writes);
    while (writes->channel >= 0) {
        if (!fd_wait(writes->channel, POLLIN, FINISH_MS) || !writes_receive(writes))
            note_end(writes);
    }
    writes_announce(writes);
    if (writes->has_gone && writes->journal.fd >= 0) {
        context_warn(context, "the write broker did not finish; 'astbox diff %s' shows what it did",
                     context->label.id);
        context_fail_after_run(context);
    }
}

static bool has_changes(const struct writes *writes)
{
    return writes->summary.changed + writes->summary.held + writes->summary.lost > 0;
}

static void writes_release(void *self, struct context *context)
{
    struct writes *writes = self;
    loop_close_fd(context->loop, &writes->watch, &writes->channel);
    fd_close(&context->fds.writes.channel);
    inotify_close(&writes->passed);
    fd_close(&writes->data);
    if (context->phase < PHASE_RUNNING || (writes->is_done && !has_changes(writes)))
        journal_dir_remove(&writes->journal);
    else if (writes->is_done && writes->journal.fd >= 0)
        (void)journal_summary_write(writes->journal.fd, &writes->summary);
    journal_dir_close(&writes->journal);
}

static void writes_report(const void *self, const struct context *context,
                          const struct report *report)
{
    const struct writes *writes = self;
    const struct journal_summary *summary = &writes->summary;
    (void)context;
    if (report->is_plan)
        return;
    json_put(report->top, "journal",
             has_changes(writes)
                 ? json_pack("{so sI sI sI sI}", "folder", json_text(writes->journal.path),
                             "changed", (json_int_t)summary->changed, "held",
                             (json_int_t)summary->held, "lost", (json_int_t)summary->lost, "bytes",
                             (json_int_t)summary->bytes)
                 : json_null());
}

const struct module writes_module = {
    .name = "writes",
    .size = sizeof(struct writes),
    .initial = &(const struct writes){JOURNAL_DEFAULT_BUDGET, .journal = JOURNAL_DIR_UNSET,
                                      .data = -1, .channel = -1, .passed = -1},
    .keys = keys,
    .plan = writes_plan,
    .adjust = writes_adjust,
    .prepare = writes_prepare,
    .attach = writes_attach,
    .commit = writes_commit,
    .start = writes_start,
    .lingers = writes_awaits_answers,
    .stop = writes_stop,
    .release = writes_release,
    .report = writes_report,
    .recover = writes_recover,
};
