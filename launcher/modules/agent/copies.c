/* The supervisor's side of astbox-agent. The helper chooses what is in each copy, and not where it
 * goes. */
#include "common/checked.h"
#include "common/clock.h"
#include "common/helper.h"
#include "common/path.h"
#include "launcher/modules/agent/parts.h"

enum {
    TIMEOUT_MS = 60 * 1000,
    MAX_BYTES_IN_ALL = 4 * AGENT_MAX_FILE_BYTES,
};

struct reader {
    struct context *context;
    struct helper helper;
    int64_t deadline_ms;
    size_t bytes_left;
};

static int receive(struct reader *reader, struct agent_reply *reply, struct error *err)
{
    struct helper *helper = &reader->helper;
    SCOPED_CODEC decoder = {.pool = reader->context->pool};
    if (codec_receive_until(&decoder, helper->channel, reader->bytes_left, NULL,
                            reader->deadline_ms) < 0) {
        if (errno == EBADMSG)
            return fail(err, "your files for the agent are over %d MiB; --hide some",
                        MAX_BYTES_IN_ALL >> 20);
        return errno == EPIPE ? helper_explain(helper, helper_kill(helper), err)
                              : fail_errno(err, "no answer from %s", helper->name);
    }
    reader->bytes_left -= decoder.bytes.length;
    agent_transfer_reply(&decoder, reply);
    return codec_is_complete(&decoder) ? 0 : fail(err, "%s sent a malformed reply", helper->name);
}

static void notice(struct context *context, const char *path, const char *what, const char *why)
{
    const char *line = pool_format(context->pool, "%s %s, as %.100s", path, what, why);
    list_add(context->pool, context->notices, line);
    context_warn(context, "%s", line);
}

static void write_in_home(struct context *context, const char *name, const char *text)
{
    if (text)
        list_add(context->pool, context->view.generated_files,
                 (struct generated){path_join(context->pool, context->view.home, name), text,
                                    "the agent's settings, with yours"});
}

static void add_copy(const struct agent *self, struct context *context,
                     const struct agent_file *file, const struct agent_reply *reply)
{
    struct stat status;
    if (reply->problem && file->source)
        notice(context, file->source, "is left out", reply->problem);
    if (file->name) {
        if (reply->kept_problem)
            notice(context, path_join(context->pool, self->request.home, file->name),
                   "does not get your settings", reply->kept_problem);
        write_in_home(context, file->name, reply->text);
    } else if (reply->text && checked_lstat(file->source, &status) == 0) {
        list_add(context->pool, context->view.mounts,
                 (struct mount){file->source, MOUNT_MASK, "your own, without its secrets",
                                reply->text, status, .is_copy = true});
    }
}

static int read_replies(const struct agent *self, struct reader *reader, struct error *err)
{
    struct agent_reply reply = {0};
    list_each(file, self->request.files) {
        if (receive(reader, &reply, err) < 0)
            return -1;
        add_copy(self, reader->context, file, &reply);
    }
    if (receive(reader, &reply, err) < 0)
        return -1;
    write_in_home(reader->context, AGENT_LEDGER, reply.text);
    return 0;
}

int agent_add_copies(struct agent *self, struct context *context, struct error *err)
{
    if (self->request.files.count == 0)
        return 0;
    struct helper_request how = {"astbox-agent", CONFINE_INSPECT, .main = agent_helper_main,
                                 .data = &self->request, .has_stream = true};
    list_add(&context->scratch, how.access.readable, self->request.home);
    list_each(file, self->request.files) {
        if (file->source)
            list_add(&context->scratch, how.access.readable, file->source);
    }
    struct reader reader = {context, HELPER_UNSET, clock_ms(CLOCK_MONOTONIC) + TIMEOUT_MS,
                            MAX_BYTES_IN_ALL};
    int result =
        helper_start(&how, &reader.helper, err) < 0 ? -1 : read_replies(self, &reader, err);
    (void)helper_kill(&reader.helper);
    return result;
}
