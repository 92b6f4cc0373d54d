#include "launcher/cli/saved_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/codec.h"
#include "common/fd.h"
#include "common/helper.h"

enum {
    MAX_REPLY_BYTES = 1 << 30,
    REPLY_SECONDS = 120,
};

int saved_file_read(struct invocation *invocation, const char *path, struct saved_file *file)
{
    struct error *err = &invocation->error;
    /* Opening does not wait, so a FIFO that nobody writes to is an empty file. */
    SCOPED_FD fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || (!streq(path, "-") && fcntl(fd, F_SETFL, 0) < 0))
        return fail_input_errno(err, "cannot open %s", path);
    SCOPED(buf_free) struct buf bytes = {0};
    if (fd_read_all(fd, SAVED_MAX_BYTES, &bytes) < 0)
        return errno == EFBIG ? fail_input(err, "%s: larger than the limit of 4 MiB", path)
                              : fail_input_errno(err, "cannot read %s", path);
    if (bytes.length == 0)
        return fail_input(err, "%s is empty", path);
    *file = (struct saved_file){path, pool_copy_n(invocation->pool, bytes.data, bytes.length),
                                bytes.length};
    return 0;
}

void rendering_free(struct rendering *rendering)
{
    buf_free(&rendering->text);
}

struct job {
    struct invocation *invocation;
    renderer *render;
    const void *data;
    struct rendering *out;
};

struct reply {
    const char *error; /* NULL on success */
    enum error_kind error_kind;
    const char *text;
    size_t length;
    strings regressions;
    uint64_t unreadable;
    bool is_complete;
};

static void transfer_reply(struct codec *codec, struct reply *reply)
{
    codec_text(codec, &reply->error);
    codec_number(codec, reply->error_kind, ERROR_INPUT);
    codec_bytes(codec, &reply->text, &reply->length);
    codec_strings(codec, &reply->regressions);
    codec_number(codec, reply->unreadable, UINT64_MAX);
    codec_number(codec, reply->is_complete, true);
}

static int helper_main(void *data, int channel)
{
    const struct job *job = data;
    const struct error *err = &job->invocation->error;
    struct rendering *out = job->out;
    struct reply reply = job->render(job->invocation, job->data, out) < 0
                             ? (struct reply){.error = err->text, .error_kind = err->kind}
                             : (struct reply){.text = buf_text(&out->text),
                                              .length = out->text.length,
                                              .regressions = out->regressions,
                                              .unreadable = out->unreadable,
                                              .is_complete = out->is_complete};
    SCOPED_CODEC encoder = {0};
    transfer_reply(&encoder, &reply);
    return codec_send(&encoder, channel, -1) < 0;
}

/* The renderers emit no control character but the newline, and no escape sequence but a colour. A
 * helper that has been taken over must not be able to send others to the terminal. */
static bool is_safe_to_print(const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++) {
        bool is_colour = starts_with(at, "\033[") && at[2 + strspn(at + 2, "0123456789")] == 'm';
        bool is_c1 = (uint8_t)at[0] == 0xc2 && (uint8_t)at[1] < 0xa0;
        if (((uint8_t)*at < ' ' && *at != '\n' && !is_colour) || is_c1)
            return false;
    }
    return true;
}

int render_confined(struct invocation *invocation, renderer *render, const void *data,
                    struct rendering *out)
{
    struct error *err = &invocation->error;
    struct job job = {invocation, render, data, out};
    const struct helper_request request = {.name = "astbox-report",
                                           .confinement = CONFINE_DESCRIPTORS,
                                           .main = helper_main,
                                           .data = &job,
                                           .keep = &out->input,
                                           .keep_count = 1,
                                           .has_stream = true};
    struct helper helper;
    /* Jansson seeds its hash from /dev/urandom, which the helper cannot open. */
    json_object_seed(0);
    if (helper_start(&request, &helper, err) < 0)
        return -1;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_CODEC decoder = {.pool = &pool};
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + REPLY_SECONDS * 1000L;
    int received =
        codec_receive_until(&decoder, helper.channel, MAX_REPLY_BYTES, NULL, deadline_ms);
    bool is_late = received < 0 && errno == ETIMEDOUT;
    int status = helper_kill(&helper);
    if (is_late)
        return fail(err, "%s did not answer within %d seconds", request.name, REPLY_SECONDS);
    if (received < 0)
        return helper_explain(&helper, status, err);

    struct reply reply = {0};
    transfer_reply(&decoder, &reply);
    if (!codec_is_complete(&decoder) || (reply.text && !is_safe_to_print(reply.text, reply.length)))
        return fail(err, "%s sent a malformed reply", request.name);
    if (reply.error) {
        error_set(err, reply.error_kind, 0, "%s", reply.error);
        return -1;
    }
    buf_add(&out->text, reply.text ? reply.text : "");
    list_each(regression, reply.regressions)
        list_add(invocation->pool, out->regressions, pool_copy(invocation->pool, *regression));
    out->unreadable = reply.unreadable;
    out->is_complete = reply.is_complete;
    return 0;
}

static int render_nothing(struct invocation *invocation, const void *data, struct rendering *out)
{
    (void)invocation;
    (void)data;
    (void)out;
    return 0;
}

bool render_can_be_confined(struct invocation *invocation)
{
    SCOPED_RENDERING nothing = {.input = -1};
    return render_confined(invocation, render_nothing, NULL, &nothing) == 0;
}
