/* astbox prune: removes records and journals that are no longer wanted. */
#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/quantity.h"
#include "launcher/cli/cli.h"
#include "launcher/core/score_card.h"
#include "launcher/modules/audit/lines.h"
#include "launcher/modules/audit/record.h"
#include "launcher/modules/audit/store.h"
#include "launcher/modules/blocks/store.h"
#include "launcher/modules/undo/retention.h"
#include "launcher/report/print.h"

struct pruning {
    struct invocation *invocation;
    json_t *removed;
    json_t *kept;
    strings journals;
};

static const char *record_of(const struct pruning *pruning, const struct found_run *run)
{
    return path_join(pruning->invocation->pool, run->dir, RECORD_FILE);
}

static void keep(const struct pruning *pruning, const struct found_run *run, const char *why)
{
    json_add(pruning->kept, json_pack("{so ss}", "run", json_text(run->label.id), "why", why));
}

static int prune(const struct pruning *pruning, const struct found_run *run)
{
    SCOPED_FD fd = open(record_of(pruning, run), O_RDONLY | O_CLOEXEC);
    if (run->is_live || record_is_being_written(fd)) {
        keep(pruning, run, "it is still running");
        return 0;
    }
    if (record_remove(run->dir, &pruning->invocation->error) < 0)
        return -1;
    json_add(pruning->removed, json_text(run->label.id));
    return 0;
}

static int64_t ended_ms(const struct pruning *pruning, const struct found_run *run)
{
    struct stat status;
    return stat(record_of(pruning, run), &status) == 0 ? timespec_ns(status.st_mtim) / NS_PER_MS
                                                       : run->label.started_ns / NS_PER_MS;
}

static int prune_old(struct pruning *pruning, const char *age)
{
    struct invocation *invocation = pruning->invocation;
    const char *state = invocation->host.state;
    uint64_t age_ms = 0;
    if (quantity_parse(QUANTITY_DURATION, age, &age_ms, &invocation->error) < 0)
        return fail_within(&invocation->error, "--older-than");
    int64_t now_ms = clock_ms(CLOCK_REALTIME);
    int64_t before_ms = age_ms < (uint64_t)now_ms ? now_ms - (int64_t)age_ms + 1 : 0;
    pruning->journals = journals_prune_older(invocation->pool, state, before_ms * NS_PER_MS);
    blocks_prune_older(invocation->pool, state, before_ms * NS_PER_MS);
    found_runs all = lookup_all(invocation->pool, state, COLLECTION_RECORDS);
    list_each(run, all) {
        int64_t since_ms = now_ms - ended_ms(pruning, run);
        if (since_ms < 0 || (uint64_t)since_ms < age_ms)
            continue;
        if (access(collection_dir(invocation->pool, state, COLLECTION_INCIDENTS, run->label.id),
                   F_OK) == 0)
            keep(pruning, run, "a tripwire fired in it; name it to remove it");
        else if (prune(pruning, run) < 0)
            return -1;
    }
    return 0;
}

/* All are looked up before any is removed, so that a mistyped name removes nothing and `last`
 * means one run. */
static int prune_named(const struct pruning *pruning)
{
    struct invocation *invocation = pruning->invocation;
    found_runs named = {0};
    strings ids = {0};
    list_each(word, invocation->operands) {
        struct found_run run;
        if (lookup_run(invocation->pool, invocation->host.state, COLLECTION_RECORDS, *word, &run,
                       &invocation->error) < 0)
            return -1;
        if (!strings_contain(&ids, run.label.id))
            list_add(invocation->pool, named, run);
        list_add(invocation->pool, ids, run.label.id);
    }
    list_each(run, named) {
        if (prune(pruning, run) < 0)
            return -1;
    }
    return 0;
}

static void render(struct buf *out, const json_t *report)
{
    size_t removed = json_array_size(json_object_get(report, "removed"));
    buf_format(out, "removed %zu record%s\n", removed, removed == 1 ? "" : "s");
    size_t journals = json_array_size(json_object_get(report, "journals"));
    if (journals > 0)
        buf_format(out, "pruned %zu journal%s\n", journals, journals == 1 ? "" : "s");
    const json_t *kept = NULL;
    json_each(kept, json_object_get(report, "kept"))
        print_line(out, "kept %s: %s", json_text_at(kept, "run"), json_text_at(kept, "why"));
}

static int perform_prune(struct invocation *invocation)
{
    const char *age = option_value(invocation, OPTION_OLDER_THAN);
    if ((age != NULL) == (invocation->operands.count > 0))
        return fail_input(
            &invocation->error,
            "prune needs either an age or runs, as in 'astbox prune --older-than 30d'");
    SCOPED_JSON removed = json_array();
    SCOPED_JSON kept = json_array();
    struct pruning pruning = {invocation, removed, .kept = kept};
    if ((age ? prune_old(&pruning, age) : prune_named(&pruning)) < 0 ||
        output_report(invocation,
                      json_pack("{si sO sO so}", "schema", REPORT_SCHEMA, "removed", removed,
                                "kept", kept, "journals", json_texts(&pruning.journals)),
                      render) < 0)
        return -1;
    return !age && json_array_size(kept) > 0 ? EXIT_NO : EXIT_YES;
}

const struct command command_prune = {
    .name = "prune",
    .perform = perform_prune,
    .groups = GROUP_FORMAT | GROUP_PRUNE,
    .operands = "[RUN...]",
    .summary = "remove old records and journals",
    .details = "The record of a run that is still going is kept. So is that of a run in which a\n"
               "tripwire fired, unless it is named. Journals go only by age, and the files that a\n"
               "run held stay until 'astbox discard'.\n"
               "\n"
               "Examples:\n"
               "  astbox prune --older-than 30d\n"
               "  astbox prune last\n",
};
