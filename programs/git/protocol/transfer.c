#include "programs/git/protocol.h"

static void transfer_path(struct codec *codec, const char **path)
{
    if (!*path)
        *path = "/";
    codec_path(codec, path);
}

void git_transfer_record(struct codec *codec, struct git_record *record)
{
    codec_number(codec, record->kind, RECORD_KIND_COUNT - 1);
    codec_number(codec, record->number, INT32_MAX);
    transfer_path(codec, &record->path);
    transfer_path(codec, &record->gitdir);
    transfer_path(codec, &record->common);
    codec_text(codec, &record->name);
    codec_text(codec, &record->text);
    codec_text(codec, &record->content);
}

void git_transfer_reply(struct codec *codec, struct git_reply *reply)
{
    codec_number(codec, reply->number, INT32_MAX);
    codec_text(codec, &reply->text);
}

void git_transfer_step(struct codec *codec, struct git_step *step)
{
    codec_strings(codec, &step->checkouts);
    codec_strings(codec, &step->gitdirs);
    codec_number(codec, step->is_last, true);
    codec_number(codec, step->is_monitored, true);
    uint64_t count = codec_u64(codec, step->masks.count, UINT32_MAX);
    for (size_t i = 0; i < count && !codec->has_failed; i++) {
        if (codec->pool)
            list_add(codec->pool, step->masks, (struct git_mask){0});
        struct git_mask *mask = &step->masks.items[i];
        codec_number(codec, mask->number, UINT32_MAX);
        codec_text(codec, &mask->path);
        codec_number(codec, mask->is_secret, true);
        codec_number(codec, mask->is_hidden, true);
        codec_number(codec, mask->is_regular, true);
        codec_number(codec, mask->is_committed_text, true);
    }
}
