#include "launcher/modules/undo/helpers.h"

#include "common/helper.h"
#include "common/path.h"
#include "programs/stage/protocol/files.h"

#define SCOPED_HELPER SCOPED(end_helper) struct helper

int journal_override_modes(void *data, int channel)
{
    (void)data;
    (void)channel;
    return files_override_modes();
}

static void end_helper(struct helper *helper)
{
    (void)helper_kill(helper);
}

static int start(const struct journal *journal, struct helper_request request,
                 struct helper *helper, struct error *err)
{
    request.confinement = CONFINE_INSPECT;
    request.setup = journal_override_modes;
    request.has_stream = true;
    list_add(journal->pool, request.access.readable, journal->data_path);
    list_each(tree, journal->dir.trees)
        list_add(journal->pool, request.access.readable, *tree);
    return helper_start(&request, helper, err);
}

static int receive(struct helper *helper, struct codec *decoder, struct error *err)
{
    if (codec_receive(decoder, helper->channel, JOURNAL_MAX_READ_BYTES, NULL) == 0)
        return 0;
    return errno == EPIPE ? helper_explain(helper, helper_kill(helper), err)
                          : fail_errno(err, "no answer from %s", helper->name);
}

static int fail_malformed(const struct journal *journal, struct error *err)
{
    return fail(err, "the journal of run %s is not valid; 'astbox discard %s' forgets it",
                journal->label.id, journal->label.id);
}

/* Whether the directory that holds PATH is in a tree too, so that PATH may be made or removed. */
static bool is_inner(const struct journal *journal, const char *path)
{
    list_each(tree, journal->dir.trees) {
        if (path_within(path, *tree) && !streq(path, *tree))
            return true;
    }
    return false;
}

static bool head_is_valid(const struct journal *journal)
{
    list_each(hold, journal->head.holds) {
        if (!is_inner(journal, hold->path) || !hold->why)
            return false;
    }
    list_each(placeholder, journal->head.placeholders) {
        if (!is_inner(journal, placeholder->path))
            return false;
    }
    list_each(name, journal->head.kept) {
        if (strchr(*name, '/') || streq(*name, ".."))
            return false;
    }
    return true;
}

/* A tree itself can only be changed in place. */
static bool entry_is_valid(const struct journal *journal, const struct journal_entry *entry)
{
    mode_t before = (mode_t)entry->before.mode;
    mode_t after = (mode_t)entry->after.mode;
    if ((S_ISLNK(before) && !entry->target) || (entry->object && !S_ISREG(before)) ||
        (entry->after_object && !S_ISREG(after)))
        return false;
    if (is_inner(journal, entry->path))
        return true;
    return journal_tree_of(journal, entry->path) && (before & S_IFMT) == (after & S_IFMT) &&
           (S_ISDIR(before) || (S_ISREG(before) && entry->object == entry->after_object));
}

static int receive_batch(struct journal *journal, struct helper *helper, struct error *err)
{
    SCOPED_CODEC decoder = {.pool = journal->pool};
    if (receive(helper, &decoder, err) < 0)
        return -1;
    typeof(journal->changes) *changes = &journal->changes;
    for (int i = 0; i < JOURNAL_BATCH_ENTRIES && changes->count < journal->head.entry_count; i++) {
        struct path_change *change = &changes->items[changes->count++];
        journal_transfer_entry(&decoder, &change->log);
        if (decoder.has_failed || !entry_is_valid(journal, &change->log) ||
            (change > changes->items && strcmp(change[-1].log.path, change->log.path) >= 0))
            return fail_malformed(journal, err);
    }
    return codec_is_complete(&decoder) ? 0 : fail_malformed(journal, err);
}

int journal_read(struct journal *journal, struct error *err)
{
    struct reader_request job = {journal->data_path, journal->dir.trees, journal->is_live};
    struct helper_request request = {"astbox-journal", .main = journal_reader_main, .data = &job};
    SCOPED_HELPER helper = HELPER_UNSET;
    SCOPED_CODEC decoder = {.pool = journal->pool};
    if (start(journal, request, &helper, err) < 0 || receive(&helper, &decoder, err) < 0)
        return -1;
    struct journal_head *head = &journal->head;
    *head = (struct journal_head){0};
    journal->changes.count = 0;
    journal_transfer_head(&decoder, head);
    if (!codec_is_complete(&decoder) || !head_is_valid(journal))
        return fail_malformed(journal, err);
    if (head->failure)
        return fail(err, "cannot read %s: %s", journal->data_path, head->failure);
    journal->changes.items =
        pool_alloc(journal->pool, head->entry_count * sizeof *journal->changes.items);
    while (journal->changes.count < head->entry_count) {
        if (receive_batch(journal, &helper, err) < 0)
            return -1;
    }
    return 0;
}

int journal_merge_config(const struct journal *journal, const struct journal_hold *hold,
                         bool overwrites, const char **text, struct error *err)
{
    struct merge_request job = {journal->data_path, hold, overwrites};
    struct helper_request request = {"astbox-merge", .main = config_merge_main, .data = &job};
    SCOPED_HELPER helper = HELPER_UNSET;
    SCOPED_CODEC decoder = {.pool = journal->pool};
    if (start(journal, request, &helper, err) < 0 || receive(&helper, &decoder, err) < 0)
        return -1;
    codec_text(&decoder, text);
    return codec_is_complete(&decoder) ? 0 : fail_malformed(journal, err);
}
