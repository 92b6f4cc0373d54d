#include "programs/snapshot/protocol.h"

static void transfer_entry(struct codec *codec, struct entry *entry)
{
    const char **texts[] = {&entry->url, &entry->method, &entry->accept, &entry->range,
                            &entry->sha256};
    array_each(text, texts) {
        codec_text(codec, *text);
        codec->has_failed |= !**text;
    }
    codec_number(codec, entry->status, 999);
    codec_number(codec, entry->size, MAX_BODY_BYTES);
    codec_strings(codec, &entry->fields);
}

static void transfer_host(struct codec *codec, struct destination *host)
{
    codec_text(codec, &host->host);
    codec->has_failed |= !host->host;
    codec_number(codec, host->port, UINT16_MAX);
}

#define transfer_list(codec, list, max, transfer_item)                                           \
    do {                                                                                         \
        codec_number(codec, (list).count, max);                                                  \
        if ((codec)->pool)                                                                       \
            (list).items = pool_alloc((codec)->pool, ((list).count + 1) * sizeof *(list).items); \
        list_each(item_, list)                                                                   \
            transfer_item(codec, item_);                                                         \
    } while (0)

void manifest_reply_transfer(struct codec *codec, struct manifest_reply *reply)
{
    struct manifest *manifest = &reply->manifest;
    codec_number(codec, reply->failed, true);
    if (reply->failed) {
        codec_plain(codec, &reply->error, sizeof reply->error);
        reply->error.text[sizeof reply->error.text - 1] = '\0';
        return;
    }
    codec_plain(codec, manifest->digest.text, SHA256_DIGITS);
    transfer_list(codec, manifest->hosts, MAX_SNAPSHOT_HOSTS, transfer_host);
    codec_strings(codec, &manifest->settings.variables);
    codec_strings(codec, &manifest->settings.lines);
    codec_number(codec, manifest->responses, MAX_RESPONSES);
    codec_number(codec, manifest->bytes, INT64_MAX);
    transfer_list(codec, reply->entries, MAX_RESPONSES, transfer_entry);
}

int manifest_reader_main(void *request, int channel)
{
    const struct manifest_request *wanted = request;
    struct pool pool = {0};
    struct buf list = {0};
    struct manifest_reply reply = {0};
    struct codec encoder = {0};
    reply.failed = manifest_read(&pool, wanted->file, &reply.manifest, &reply.error) < 0 ||
                   (wanted->wants_entries &&
                    (manifest_read_list(wanted->file, &reply.manifest, &list, &reply.error) < 0 ||
                     manifest_parse_list(&pool, &list, &reply.entries, &reply.error) < 0));
    manifest_reply_transfer(&encoder, &reply);
    return codec_send(&encoder, channel, -1) < 0;
}
