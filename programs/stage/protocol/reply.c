#include "programs/stage/protocol/reply.h"

#include <limits.h>

static void transfer_change(struct codec *codec, struct change *change)
{
    codec_path(codec, &change->path);
    codec_number(codec, change->tree, SIZE_MAX);
    codec_plain(codec, &change->before, sizeof change->before);
    codec_number(codec, change->after, S_IFMT | ALLPERMS);
    codec_number(codec, change->staged, S_IFMT | ALLPERMS);
    codec_number(codec, change->clashed, true);
    codec_number(codec, change->was_renamed, true);
    codec_plain(codec, &change->reviewed, sizeof change->reviewed);
    codec_number(codec, change->progress, PROGRESS_CONFLICT);
    codec_text(codec, &change->conflict);
    codec_number(codec, change->can_be_resolved, true);
    codec_number(codec, change->is_final, true);
    codec_number(codec, change->is_derived, true);
    codec_number(codec, change->merged, UINT_MAX);
    codec_number(codec, change->aside, ASIDE_STAGED);
    codec_number(codec, change->aside_number, UINT_MAX);
    codec_text(codec, &change->note);
    codec_number(codec, change->hold, HOLD_DROPPED);
    codec_text(codec, &change->why_held);
}

void stage_transfer_reply(struct codec *codec, struct stage_reply *reply)
{
    codec_number(codec, reply->kind, STAGE_CHANGES);
    codec_text(codec, &reply->text);
    codec_number(codec, reply->count, STAGE_MAX_CHANGES);
}

void stage_transfer_batch(struct codec *codec, const change_list *changes, size_t first)
{
    for (size_t i = first; i < changes->count && i < first + STAGE_BATCH; i++)
        transfer_change(codec, &changes->items[i]);
}

int stage_send(int channel, struct stage_reply reply)
{
    struct codec encoder = {0};
    stage_transfer_reply(&encoder, &reply);
    return codec_send(&encoder, channel, -1);
}

int stage_send_changes(int channel, int result, change_list changes, const struct error *err)
{
    if (result < 0)
        return stage_send(channel, (struct stage_reply){STAGE_FAILURE, .text = err->text}) < 0;
    result = stage_send(channel, (struct stage_reply){STAGE_CHANGES, .count = changes.count});
    for (size_t first = 0; result == 0 && first < changes.count; first += STAGE_BATCH) {
        struct codec encoder = {0};
        stage_transfer_batch(&encoder, &changes, first);
        result = codec_send(&encoder, channel, -1);
    }
    return result < 0;
}
