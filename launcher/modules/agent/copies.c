/* The supervisor's side of astbox-agent. The helper chooses what is in each copy, and not where it
 * goes. */
#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "launcher/modules/agent/parts.h"
#include "launcher/modules/home/home.h"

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

/* FILE is NULL for the ledger. */
typedef int reply_handler(struct agent *self, struct context *context,
                          const struct agent_file *file, const struct agent_reply *reply,
                          struct error *err);

static int add_copy(struct agent *self, struct context *context, const struct agent_file *file,
                    const struct agent_reply *reply, struct error *err)
{
    (void)err;
    struct stat status;
    self->home_is_stale |= reply->text && (!file || file->name);
    if (!file)
        return 0;
    if (reply->problem && file->source)
        notice(context, file->source, "is left out", reply->problem);
    else if (file->source)
        list_add(context->pool, context->view.copied, file->source);
    if (file->name && reply->kept_problem)
        notice(context, path_join(context->pool, self->request.home, file->name),
               "does not get your settings", reply->kept_problem);
    if (!file->name && reply->text && checked_lstat(file->source, &status) == 0)
        list_add(context->pool, context->view.mounts,
                 (struct mount){file->source, MOUNT_MASK, "your own, without its secrets",
                                reply->text, status, .is_copy = true});
    return 0;
}

static int write_in_home(struct agent *self, struct context *context, const struct agent_file *file,
                         const struct agent_reply *reply, struct error *err)
{
    (void)self;
    return reply->text ? home_write(context, file ? file->name : AGENT_LEDGER, reply->text, err)
                       : 0;
}

static int ask_helper(struct agent *self, struct context *context, struct agent_request *request,
                      reply_handler *handle, struct error *err)
{
    struct helper_request how = {"astbox-agent", CONFINE_INSPECT, .main = agent_helper_main,
                                 .data = request, .has_stream = true};
    list_add(&context->scratch, how.access.readable, request->home);
    list_each(file, request->files) {
        if (file->source)
            list_add(&context->scratch, how.access.readable, file->source);
    }
    struct reader reader = {context, HELPER_UNSET, clock_ms(CLOCK_MONOTONIC) + TIMEOUT_MS,
                            MAX_BYTES_IN_ALL};
    int result = helper_start(&how, &reader.helper, err);
    for (size_t i = 0; result >= 0 && i <= request->files.count; i++) {
        const struct agent_file *file = i < request->files.count ? &request->files.items[i] : NULL;
        struct agent_reply reply = {0};
        result = receive(&reader, &reply, err) < 0 ? -1 : handle(self, context, file, &reply, err);
    }
    (void)helper_kill(&reader.helper);
    return result;
}

int agent_add_copies(struct agent *self, struct context *context, struct error *err)
{
    if (self->request.files.count == 0)
        return 0;
    return ask_helper(self, context, &self->request, add_copy, err);
}

/* What the plan read is stale by now, if another launch or a running agent has written since. */
int agent_update_home(struct agent *self, struct context *context, struct error *err)
{
    if (!self->home_is_stale)
        return 0;
    struct agent_request request = self->request;
    request.files = (typeof(request.files)){0};
    list_each(file, self->request.files) {
        if (file->name)
            list_add(&context->scratch, request.files, *file);
    }
    SCOPED_FD lock = home_lock(context, err);
    return lock < 0 ? -1 : ask_helper(self, context, &request, write_in_home, err);
}
