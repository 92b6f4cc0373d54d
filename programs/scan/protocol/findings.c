#include "programs/scan/protocol/findings.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "common/codec.h"
#include "common/path.h"

enum {
    MAX_ERRNO = 4095,
    MAX_RECORD_BYTES = SCAN_MAX_CACHE_BYTES + 2 * PATH_MAX,
};

static void transfer_finding(struct codec *codec, struct finding *finding)
{
    codec_number(codec, finding->kind, FINDING_KIND_COUNT - 1);
    codec_path(codec, &finding->path);
    codec_number(codec, finding->secret, SECRET_KIND_COUNT - 1);
    codec_number(codec, finding->code, MAX_ERRNO);
    codec_number(codec, finding->is_tracked, true);
    codec_bytes(codec, &finding->data, &finding->length);
    if (finding->kind != FINDING_SUMMARY)
        return;
    codec_number(codec, finding->summary.entries, INT64_MAX);
    codec_number(codec, finding->summary.depth, PATH_MAX);
    codec_number(codec, finding->summary.hit_max_depth, true);
    codec_number(codec, finding->summary.skipped_dependencies, true);
}

void finding_send(int channel, const struct finding *finding)
{
    struct codec encoder = {0};
    struct finding copy = *finding;
    transfer_finding(&encoder, &copy);
    if (codec_send(&encoder, channel, -1) < 0)
        _exit(EXIT_REFUSED);
}

int finding_receive(struct pool *pool, int channel, int64_t deadline_ms, struct finding *finding)
{
    struct codec decoder = {.pool = pool};
    *finding = (struct finding){0};
    int result = codec_receive_until(&decoder, channel, MAX_RECORD_BYTES, NULL, deadline_ms);
    int code = result < 0 ? errno : EBADMSG;
    transfer_finding(&decoder, finding);
    bool is_sound = result == 0 && codec_is_complete(&decoder);
    codec_free(&decoder);
    errno = code;
    return is_sound ? 0 : -1;
}

const struct scan_root *scan_root_of(const struct scan_request *request, const char *path)
{
    const struct scan_root *innermost = NULL;
    list_each(root, request->roots) {
        if (path_within(path, root->path) &&
            (!innermost || strlen(root->path) > strlen(innermost->path)))
            innermost = root;
    }
    list_each(skipped, request->skipped) {
        if (innermost && path_within(path, *skipped) && path_within(*skipped, innermost->path))
            return NULL;
    }
    return innermost;
}

bool scan_is_reflog(const char *path)
{
    const char *gitdir = strstr(path, "/.git/");
    return gitdir && strstr(gitdir, "/logs/");
}
