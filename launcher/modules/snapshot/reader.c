#include "launcher/modules/snapshot/reader.h"

#include "common/clock.h"
#include "common/helper.h"

enum {
    READ_SECONDS = 120,
    GROWTH = 8, /* a record spends more bytes on a short text than the manifest does */
};

static bool is_known_file_line(const char *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = pool_copy_n(&pool, text, strcspn(text, "\t"));
    const char *line = text + strlen(path);
    return *line && is_printable(line + 1) && is_known_line(path, line + 1);
}

/* These become listeners, lines of /etc/hosts, variables and files of a sandbox. */
static bool is_safe_to_apply(const struct manifest *manifest)
{
    bool is_safe = is_sha256(manifest->digest.text);
    list_each(to, manifest->hosts)
        is_safe &= to->port != 0 && (host_is_name(to->host) || host_is_address(to->host, NULL));
    list_each(variable, manifest->settings.variables)
        is_safe &= is_printable(*variable) && is_known_variable(*variable);
    list_each(line, manifest->settings.lines)
        is_safe &= is_known_file_line(*line);
    return is_safe;
}

static int ask_helper(struct pool *pool, struct manifest_request *wanted,
                      struct manifest_reply *reply, struct error *err)
{
    const struct helper_request request = {
        .name = "astbox-manifest",
        .confinement = CONFINE_DESCRIPTORS,
        .main = manifest_reader_main,
        .data = wanted,
        .keep = &wanted->file,
        .keep_count = 1,
        .has_stream = true,
    };
    size_t most = MAX_MANIFEST_HEAD_BYTES + (wanted->wants_entries ? (size_t)MAX_LIST_BYTES : 0);
    SCOPED_CODEC decoder = {.pool = pool};
    struct helper helper;
    if (helper_start(&request, &helper, err) < 0)
        return -1;
    int received = codec_receive_until(&decoder, helper.channel, GROWTH * most, NULL,
                                       clock_ms(CLOCK_MONOTONIC) + READ_SECONDS * 1000L);
    int cause = errno;
    int status = helper_kill(&helper);
    errno = cause;
    if (received < 0)
        return cause == EPIPE ? helper_explain(&helper, status, err)
                              : fail_errno(err, "%s gave no answer", helper.name);
    manifest_reply_transfer(&decoder, reply);
    if (!codec_is_complete(&decoder) || (!reply->failed && !is_safe_to_apply(&reply->manifest)))
        return fail(err, "%s sent a malformed answer", helper.name);
    if (reply->failed)
        *err = reply->error;
    return reply->failed ? -1 : 0;
}

int snapshot_read(struct pool *pool, int store, const char *name, struct snapshot *snapshot,
                  entry_list *entries, struct error *err)
{
    struct manifest_reply reply = {0};
    if (snapshot_open_files(store, name, snapshot, err) < 0)
        return -1;
    struct manifest_request wanted = {snapshot->manifest_file, entries != NULL};
    if (ask_helper(pool, &wanted, &reply, err) < 0)
        return fail_within(err, "the snapshot '%s'", name);
    snapshot->manifest = reply.manifest;
    if (entries)
        *entries = reply.entries;
    return 0;
}
