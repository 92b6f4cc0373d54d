#include "programs/stage/protocol/reply.h"

static void transfer_change(struct codec *codec, struct change *change)
{
    codec_path(codec, &change->path);
    codec_number(codec, change->tree, SIZE_MAX);
    codec_plain(codec, &change->before, sizeof change->before);
    codec_number(codec, change->after, S_IFMT | ALLPERMS);
    codec_number(codec, change->clashed, true);
    codec_plain(codec, &change->reviewed, sizeof change->reviewed);
    codec_number(codec, change->progress, PROGRESS_CONFLICT);
    codec_text(codec, &change->conflict);
    codec_number(codec, change->can_be_overwritten, true);
    codec_number(codec, change->hold, HOLD_DROPPED);
    codec_text(codec, &change->why_held);
}

void stage_transfer_reply(struct codec *codec, struct stage_reply *reply)
{
    codec_number(codec, reply->kind, STAGE_CHANGES);
    codec_text(codec, &reply->text);
    uint64_t count = codec_u64(codec, reply->changes.count, UINT64_MAX);
    for (uint64_t i = 0; i < count && !codec->has_failed; i++) {
        if (codec->pool)
            list_add(codec->pool, reply->changes, (struct change){0});
        transfer_change(codec, &reply->changes.items[i]);
    }
}

int stage_send(int channel, struct stage_reply reply)
{
    struct codec encoder = {0};
    stage_transfer_reply(&encoder, &reply);
    return codec_send(&encoder, channel, -1);
}

int stage_send_changes(int channel, int result, change_list changes, const struct error *err)
{
    return stage_send(channel, result < 0
                                   ? (struct stage_reply){STAGE_FAILURE, .text = err->text}
                                   : (struct stage_reply){STAGE_CHANGES, .changes = changes}) < 0;
}
