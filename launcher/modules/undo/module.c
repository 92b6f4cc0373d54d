#include <fcntl.h>

#include "common/clock.h"
#include "common/fd.h"
#include "launcher/modules/undo/helpers.h"
#include "launcher/modules/undo/retention.h"
#include "launcher/modules/undo/undo.h"

static bool undo_select(void *self, struct context *context)
{
    (void)self;
    return context->command != NULL;
}

/* By now the run's journal has its summary, or is gone because nothing changed. */
static void undo_release(void *self, struct context *context)
{
    (void)self;
    const char *state = context->host->state;
    const char *id = context->label.id;
    if (context->phase < PHASE_RUNNING)
        return;
    SCOPED_FD dir = open(collection_dir(context->pool, state, COLLECTION_JOURNALS, id),
                         O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return;
    struct journal_summary summary = {0};
    (void)journal_summary_read(dir, &summary);
    if (recent_add(state,
                   &(struct recent){id, RECENT_RUN, clock_ns(CLOCK_REALTIME), summary.bytes}) < 0)
        context_say(context, "cannot write in %s: %s; 'last' does not name this run, which is %s",
                    state, strerror(errno), id);
    journals_prune(state);
}

static void undo_recover(const struct recovery *recovery)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_JOURNAL journal = JOURNAL_UNSET;
    struct found_run run;
    struct error err;
    if (!lookup_by_id(&pool, recovery->state, COLLECTION_JOURNALS, recovery->id, &run))
        return;
    run.is_live = false; /* the lock on its directory is this process's */
    if (journal_open(&pool, recovery->state, &run, &journal, &err) < 0 ||
        journal_lock(&journal, &err) < 0 || journal_read(&journal, &err) < 0 ||
        journal_recover(&journal, recovery->print, &err) < 0)
        recovery->print("run %s was killed, and 'astbox diff %s' has yet to check it: %s",
                        recovery->id, recovery->id, err.text);
}

const struct module undo_module = {
    .name = "undo",
    .select = undo_select,
    .release = undo_release,
    .recover = undo_recover,
};
