#include "common/codec.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/path.h"

/* Returns the next SIZE bytes of the input, or NULL. */
static const char *take(struct codec *decoder, size_t size)
{
    decoder->has_failed |= size > decoder->bytes.length - decoder->position;
    if (decoder->has_failed)
        return NULL;
    decoder->position += size;
    return buf_text(&decoder->bytes) + decoder->position - size;
}

void codec_plain(struct codec *codec, void *data, size_t size)
{
    const char *bytes = codec->pool ? take(codec, size) : NULL;
    if (!codec->pool)
        buf_add_n(&codec->bytes, data, size);
    else if (bytes)
        memcpy(data, bytes, size);
    else
        memset(data, 0, size);
}

uint64_t codec_u64(struct codec *codec, uint64_t value, uint64_t max)
{
    codec_plain(codec, &value, sizeof value);
    codec->has_failed |= codec->pool && value > max;
    return codec->has_failed ? 0 : value;
}

/* The length goes first, plus one, with 0 for NULL. */
void codec_bytes(struct codec *codec, const char **bytes, size_t *length)
{
    uint64_t size = codec_u64(codec, codec->pool || !*bytes ? 0 : *length + 1, UINT64_MAX);
    if (!codec->pool) {
        buf_add_n(&codec->bytes, size ? *bytes : "", size ? *length : 0);
        return;
    }
    const char *start = size ? take(codec, size - 1) : NULL;
    *length = start ? size - 1 : 0;
    *bytes = start ? pool_copy_n(codec->pool, start, *length) : NULL;
}

void codec_text(struct codec *codec, const char **text)
{
    size_t length = !codec->pool && *text ? strlen(*text) : 0;
    codec_bytes(codec, text, &length);
    codec->has_failed |= *text && strlen(*text) != length;
}

void codec_path(struct codec *codec, const char **path)
{
    codec_text(codec, path);
    if (codec->pool && (!*path || strlen(*path) >= PATH_MAX || !path_is_plain(*path))) {
        codec->has_failed = true;
        *path = "";
    }
}

void codec_strings(struct codec *codec, strings *list)
{
    uint64_t count = codec_u64(codec, list->count, UINT64_MAX);
    if (codec->pool)
        *list = (strings){0};
    for (uint64_t i = 0; i < count && !codec->has_failed; i++) {
        const char *text = codec->pool ? NULL : list->items[i];
        codec_text(codec, &text);
        codec->has_failed |= !text;
        if (codec->pool && text)
            list_add(codec->pool, *list, text);
    }
}

int codec_send(struct codec *encoder, int channel, int fd)
{
    uint64_t size = encoder->bytes.length;
    int result = channel_send_fds(channel, &size, sizeof size, &fd, fd >= 0);
    for (size_t sent = 0; result == 0 && sent < size;) {
        ssize_t part = TEMP_FAILURE_RETRY(
            send(channel, encoder->bytes.data + sent, size - sent, MSG_NOSIGNAL));
        result = part < 0 ? -1 : 0;
        sent += (size_t)part;
    }
    int code = errno;
    codec_free(encoder);
    errno = code;
    return result;
}

static int await_input(int channel, int64_t deadline_ms)
{
    if (deadline_ms == 0)
        return 0;
    int64_t left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
    errno = ETIMEDOUT;
    return left_ms >= 0 && fd_wait(channel, POLLIN, (int)MIN(left_ms, INT_MAX)) ? 0 : -1;
}

int codec_receive(struct codec *decoder, int channel, size_t limit, int *fd)
{
    return codec_receive_until(decoder, channel, limit, fd, 0);
}

int codec_receive_until(struct codec *decoder, int channel, size_t limit, int *fd,
                        int64_t deadline_ms)
{
    uint64_t size = 0;
    codec_free(decoder);
    SCOPED_FD received = -1;
    if (await_input(channel, deadline_ms) < 0 ||
        channel_receive_fds(channel, &size, sizeof size, &received, 1) < 0)
        return -1;
    errno = EBADMSG;
    if (size > limit)
        return -1;
    char *bytes = buf_reserve(&decoder->bytes, size);
    for (size_t got = 0; got < size;) {
        ssize_t part = TEMP_FAILURE_RETRY(
            recv(channel, bytes + got, size - got, deadline_ms ? MSG_DONTWAIT : MSG_WAITALL));
        if (part < 0 && errno == EAGAIN && deadline_ms && await_input(channel, deadline_ms) == 0)
            continue;
        if (part == 0)
            errno = EPIPE;
        if (part <= 0)
            return -1;
        got += (size_t)part;
    }
    buf_resize(&decoder->bytes, size);
    if (fd)
        *fd = fd_take(&received);
    return 0;
}

bool codec_is_complete(const struct codec *decoder)
{
    return !decoder->has_failed && decoder->position == decoder->bytes.length;
}

void codec_free(struct codec *codec)
{
    buf_free(&codec->bytes);
    *codec = (struct codec){.pool = codec->pool};
}
