#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/path.h"
#include "launcher/core/state/state.h"
#include "launcher/modules/audit/audit.h"
#include "launcher/modules/audit/proof.h"
#include "launcher/modules/audit/record.h"
#include "launcher/modules/audit/run_lines.h"
#include "launcher/modules/audit/store.h"
#include "probe/checks/checks.h"

enum {
    FLOOD_SUMMARY_SECONDS = 2
};

struct recorder {
    struct context *context;
    struct record record;
    json_t *measured;                          /* the verdict as last written, or NULL */
    bool has_probe_event[EVENT_KIND_COUNT][2]; /* the second is for one that was denied */
    bool has_exec_flood;
    struct timer flood_summary;
};

static bool audit_select(void *self, struct context *context)
{
    (void)self;
    return context->plan.builds[MECHANISM_RECORD];
}

static int check_record(const struct record *record, struct error *err)
{
    if (record->has_failed)
        return fail(err, "%s", record->failure.text);
    return record->is_full
               ? fail(err, "the record reached its limit of %d MiB", RECORD_MAX_BYTES >> 20)
               : 0;
}

/* The probe tries to reach the record and the key, so it is told where they are. */
static void set_canaries(struct context *context, bool is_sealed)
{
    struct canary_record *canary = &context->witness.canaries.record;
    canary->state_length = (uint32_t)strlen(context->host->state);
    (void)snprintf(canary->dir, sizeof canary->dir, "%s",
                   collection_dir(context->pool, "", COLLECTION_RECORDS, context->label.id) +
                       strlen("/"));
    (void)strcpy(canary->file, RECORD_FILE);
    if (is_sealed)
        (void)strcpy(canary->key, KEY_FILE);
}

static int open_record(struct record *record, struct context *context, struct error *err)
{
    const char *state = context->host->state;
    const char *dir = collection_dir(context->pool, state, COLLECTION_RECORDS, context->label.id);
    bool is_sealed = context->plan.builds[MECHANISM_SEAL];
    /* A bad key must stop the run before it starts. The key is wiped at once and read again for the
     * seal, so that no child of this process gets a copy. */
    SCOPED(key_wipe) struct signing_key key = {0};
    if (is_sealed && key_obtain(state, &key, err) < 0)
        return -1;
    if (state_make_dirs(dir) < 0)
        return fail_errno(err, "cannot make the folder %s", dir);
    if (record_open(record, path_join(context->pool, dir, RECORD_FILE), is_sealed, err) < 0) {
        (void)rmdir(dir);
        return -1;
    }
    record_add(record, "start", start_line_fields(context));
    set_canaries(context, is_sealed);
    if (check_record(record, err) < 0)
        return -1;
    /* Last, since the label is what lets `astbox log` find the record. */
    return collection_add(context->pool, state, COLLECTION_RECORDS, &context->label, &dir, err);
}

/* Makes a write past RLIMIT_FSIZE fail, instead of killing astbox. Unlike SIG_IGN, a handler is not
 * inherited by other programs. */
static void ignore_signal(int signal_number)
{
    (void)signal_number;
}

/* Before the command starts, `prove` and `commit` check the record, and afterwards `release` does.
 */
static void end_run_if_unrecorded(const struct recorder *recorder)
{
    struct error err;
    if (recorder->context->phase == PHASE_RUNNING && check_record(&recorder->record, &err) < 0)
        context_fail(recorder->context, &err);
}

static void summarize_floods(void *data)
{
    struct recorder *recorder = data;
    record_sum_floods(&recorder->record);
    end_run_if_unrecorded(recorder);
}

static int audit_attach(void *self, struct context *context, struct error *err)
{
    struct recorder *recorder = self;
    recorder->context = context;
    recorder->flood_summary = (struct timer){summarize_floods, .data = recorder};
    if (!context->plan.builds[MECHANISM_RECORD])
        return 0;
    (void)signal(SIGXFSZ, ignore_signal);
    return open_record(&recorder->record, context, err) < 0 ? fail_within(err, "L7") : 0;
}

static int audit_prove(void *self, struct context *context, struct error *err)
{
    const struct record *record = &((struct recorder *)self)->record;
    struct evidence *evidence = &context->evidence;
    if (record->fd < 0)
        return 0;
    if (context->plan.builds[MECHANISM_LIMIT_WATCHER])
        evidence_attest(evidence, "l7.limits",
                        "time, memory, processes and scratch space are watched");
    if (record->is_chained)
        evidence_attest(evidence, "l7.seal", "it is signed with Ed25519 at the end");
    if (check_record(record, err) < 0)
        return fail_within(err, "L7");
    if (proof_read_record(record->path, &context->witness.canaries, evidence, err) < 0)
        return -1;
    if (evidence_result(evidence, check_index("l7.start")) == RESULT_HELD)
        evidence_attest(evidence, "l7.end", "the end and the exit status are written last");
    return 0;
}

/* Unless the record has it already. A module may lower the verdict once the command has ended. */
static void record_verdict(struct recorder *recorder)
{
    SCOPED_JSON fields = measured_line_fields(recorder->context);
    if (json_equal(fields, recorder->measured))
        return;
    json_release(&recorder->measured);
    recorder->measured = json_incref(fields);
    record_add(&recorder->record, "measured", json_incref(fields));
}

static int audit_commit(void *self, struct context *context, struct error *err)
{
    struct recorder *recorder = self;
    if (recorder->record.fd < 0)
        return 0;
    record_verdict(recorder);
    if (check_record(&recorder->record, err) == 0)
        return 0;
    context->verdict.met = false;
    return fail_within(err, "L7");
}

/* The L7 checks need the probe's execs, and one event of each other kind. */
static void note_probe_event(struct recorder *recorder, const struct event *event)
{
    bool *has_one = &recorder->has_probe_event[event->kind][event->denied];
    if (!*has_one || event->kind == EVENT_EXEC)
        record_probe_event(&recorder->record, event);
    *has_one = true;
}

/* EVENT was only counted. Once that happens to execs, one can hide among the others, which a
 * tripwire on limits may want to know. */
static void note_flood(struct recorder *recorder, const struct event *event)
{
    if (!recorder->flood_summary.due_ns && recorder->context->phase == PHASE_RUNNING)
        loop_set_timer(recorder->context->loop, &recorder->flood_summary,
                       event_clock() + FLOOD_SUMMARY_SECONDS * NS_PER_SECOND);
    if (event->kind != EVENT_EXEC || event->denied || recorder->has_exec_flood)
        return;
    recorder->has_exec_flood = true;
    context_emit(recorder->context,
                 &(struct event){EVENT_LIMIT, false, event_clock(), .subject = "record",
                                 .reason = "there are too many execs to write each one down"});
}

static void audit_event(void *self, struct context *context, const struct event *event)
{
    struct recorder *recorder = self;
    if (recorder->record.fd < 0)
        return;
    if (context->phase < PHASE_RUNNING)
        note_probe_event(recorder, event);
    else if (!record_event(&recorder->record, event))
        note_flood(recorder, event);
    end_run_if_unrecorded(recorder);
}

static int write_end(struct recorder *recorder, struct error *err)
{
    struct record *record = &recorder->record;
    record_verdict(recorder);
    record_sum_floods(record);
    record_add(record, "end", end_line_fields(recorder->context));
    SCOPED(key_wipe) struct signing_key key = {0};
    if (record->is_chained && key_obtain(recorder->context->host->state, &key, err) < 0)
        return -1;
    if (record->is_chained)
        record_seal(record, &key);
    return record->has_failed ? check_record(record, err) : 0;
}

static void audit_release(void *self, struct context *context)
{
    struct recorder *recorder = self;
    struct record *record = &recorder->record;
    struct run_outcome *outcome = &context->outcome;
    bool failure_is_known = record->has_failed &&
                            (outcome->reason == REASON_REFUSED || outcome->reason == REASON_FAILED);
    struct error err;
    if (record->fd < 0)
        return;
    if (recorder->flood_summary.due_ns)
        loop_set_timer(context->loop, &recorder->flood_summary, 0);
    if (!context->command || !recorder->measured) { /* it served only the L7 checks */
        (void)record_remove(path_parent(context->pool, record->path), &err);
        record->path = NULL;
    } else if (write_end(recorder, &err) < 0 && !failure_is_known) {
        context_say(context, "%s, so it is not complete", err.text);
        if (outcome->reason == REASON_EXIT || outcome->reason == REASON_SIGNAL) {
            outcome->reason = REASON_FAILED;
            outcome->exit_code = EXIT_KILLED;
        }
    }
    json_release(&recorder->measured);
    record_close(record);
}

static void audit_report(const void *self, const struct context *context,
                         const struct report *report)
{
    const struct recorder *recorder = self;
    (void)context;
    json_put(report->run, "log", json_text(recorder->record.path));
}

const struct module audit_module = {
    .name = "audit",
    .size = sizeof(struct recorder),
    .initial = &(const struct recorder){.record = RECORD_UNSET},
    .select = audit_select,
    .attach = audit_attach,
    .prove = audit_prove,
    .commit = audit_commit,
    .event = audit_event,
    .release = audit_release,
    .report = audit_report,
};
