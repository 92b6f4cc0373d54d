#include "programs/undo/protocol/contents.h"

static void transfer_hold(struct codec *codec, struct journal_hold *hold)
{
    codec_path(codec, &hold->path);
    codec_number(codec, hold->object, UINT64_MAX);
    codec_plain(codec, &hold->host, sizeof hold->host);
    codec_number(codec, hold->mode, S_IFMT | ALLPERMS);
    codec_text(codec, &hold->why);
    codec_number(codec, hold->has_base, true);
    codec_number(codec, hold->is_masked, true);
}

void journal_transfer_head(struct codec *codec, struct journal_head *head)
{
    codec_text(codec, &head->failure);
    codec_number(codec, head->entry_count, JOURNAL_MAX_ENTRIES);
    codec_number(codec, head->length, JOURNAL_MAX_READ_BYTES);
    codec_number(codec, head->last_object, UINT64_MAX);
    codec_number(codec, head->is_ended, true);
    codec_number(codec, head->is_pruned, true);
    codec_number(codec, head->is_incomplete, true);
    codec_strings(codec, &head->kept);

    uint64_t count = codec_u64(codec, head->holds.count, JOURNAL_MAX_ENTRIES);
    for (uint64_t i = 0; i < count && !codec->has_failed; i++) {
        if (codec->pool)
            list_add(codec->pool, head->holds, (struct journal_hold){0});
        transfer_hold(codec, &head->holds.items[i]);
    }
    count = codec_u64(codec, head->placeholders.count, JOURNAL_MAX_ENTRIES);
    for (uint64_t i = 0; i < count && !codec->has_failed; i++) {
        if (codec->pool)
            list_add(codec->pool, head->placeholders, (struct journal_placeholder){0});
        codec_path(codec, &head->placeholders.items[i].path);
        codec_plain(codec, &head->placeholders.items[i].state, sizeof(struct file_state));
    }
}

void journal_transfer_entry(struct codec *codec, struct journal_entry *entry)
{
    codec_path(codec, &entry->path);
    codec_plain(codec, &entry->before, sizeof entry->before);
    codec_plain(codec, &entry->after, sizeof entry->after);
    codec_number(codec, entry->object, UINT64_MAX);
    codec_number(codec, entry->after_object, UINT64_MAX);
    codec_number(codec, entry->last_modified, UINT64_MAX);
    codec_text(codec, &entry->target);
    codec_text(codec, &entry->why_lost);
    codec_number(codec, entry->is_masked, true);
    codec_number(codec, entry->is_busy, true);
    codec_number(codec, entry->is_shared, true);
    codec_number(codec, entry->is_index, true);
}
