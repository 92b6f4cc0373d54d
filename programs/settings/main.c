#include <errno.h>
#include <jansson.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/policies.h"
#include "common/text.h"
#include "programs/settings/filter.h"
#include "programs/settings/logins.h"
#include "programs/settings/protocol.h"

struct reader {
    struct pool pool;
    int channel;
};

static void send_record(const struct reader *reader, struct settings_record record)
{
    SCOPED_CODEC encoder = {0};
    settings_transfer_record(&encoder, &record);
    if (codec_send(&encoder, reader->channel, -1) < 0)
        helper_give_up();
}

static const char *ask_for_certificates(void *data, const char *path)
{
    struct reader *reader = data;
    SCOPED_CODEC reply = {.pool = &reader->pool};
    const char *inside = NULL;
    send_record(reader, (struct settings_record){SETTINGS_CERTIFICATES, .text = path});
    if (codec_receive(&reply, reader->channel, SIZE_MAX, NULL) < 0)
        helper_give_up();
    codec_text(&reply, &inside);
    return inside;
}

static void send_file(struct reader *reader, const struct settings_request *request, size_t index)
{
    const struct settings_file *file = &request->files.items[index];
    const struct settings_filter filter = {&reader->pool, request->environment,
                                           ask_for_certificates, reader};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf kept = {0};
    const char *problem = NULL;
    if (fd_read_all(file->fd, SETTINGS_MAX_FILE_BYTES, &text) == 0)
        problem = settings_filter_file(&filter, file->tool, file->format, &text, &kept);
    else if (errno == EFBIG)
        problem = "it is over 1 MiB";
    else
        helper_give_up();
    if (problem)
        send_record(reader, (struct settings_record){SETTINGS_PROBLEM, index, problem});
    else if (kept.length > 0)
        send_record(reader, (struct settings_record){SETTINGS_FILE, index, kept.data});
}

static void send_variable(struct reader *reader, const char *entry)
{
    struct pool *pool = &reader->pool;
    const char *name = pool_copy_n(pool, entry, strcspn(entry, "="));
    const char *sign = entry + strlen(name);
    if (!*sign || !text_matches(name, policy_mirror_variables))
        return;
    const char *clean = pool_format(pool, "%s=%s", name, logins_remove(pool, sign + 1));
    send_record(reader, (struct settings_record){SETTINGS_VARIABLE, .text = clean});
}

int settings_main(void *data, int channel)
{
    const struct settings_request *request = data;
    struct reader reader = {.channel = channel};
    json_object_seed(1); /* it would open /dev/urandom for one */
    for (size_t i = 0; i < request->files.count; i++)
        send_file(&reader, request, i);
    for (const char *const *entry = request->environment; *entry; entry++)
        send_variable(&reader, *entry);
    send_record(&reader, (struct settings_record){SETTINGS_DONE, .text = ""});
    return 0;
}
