/* Starts astbox-project, which can read files and do nothing else. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/codec.h"
#include "common/helper.h"
#include "launcher/cli/project.h"

enum {
    MAX_REPLY_BYTES = 16 << 20,
    REPLY_SECONDS = 30,
};

struct task {
    const struct project_job *job;
    const char *search_path; /* in which a profile's programs are looked for; may be NULL */
};

struct reply {
    const char *error; /* NULL on success */
    strings texts;
};

static void transfer_reply(struct codec *codec, struct reply *reply)
{
    codec_text(codec, &reply->error);
    codec_strings(codec, &reply->texts);
}

static int helper_main(void *data, int channel)
{
    const struct task *task = data;
    struct reply reply = {0};
    struct error err;
    if (task->search_path && setenv("PATH", task->search_path, true) < 0)
        out_of_memory();
    if (task->job->run(task->job, &reply.texts, &err) < 0)
        reply = (struct reply){.error = err.text};
    SCOPED_CODEC encoder = {0};
    transfer_reply(&encoder, &reply);
    return codec_send(&encoder, channel, -1) < 0;
}

int project_ask(const struct project_job *job, strings *out)
{
    struct pool *pool = job->invocation->pool;
    struct error *err = &job->invocation->error;
    const char *search_path = getenv("PATH");
    struct helper_request request = {
        .name = "astbox-project",
        .confinement = CONFINE_INSPECT,
        .main = helper_main,
        .data = &(struct task){job, search_path ? pool_copy(pool, search_path) : NULL},
        .has_stream = true,
    };
    list_add(pool, request.access.readable, job->readable);
    struct helper helper;
    /* Jansson seeds its hash from /dev/urandom, which the helper cannot open. */
    json_object_seed(0);
    if (helper_start(&request, &helper, err) < 0)
        return -1;
    SCOPED_CODEC decoder = {.pool = pool};
    int received = codec_receive_until(&decoder, helper.channel, MAX_REPLY_BYTES, NULL,
                                       clock_ms(CLOCK_MONOTONIC) + REPLY_SECONDS * 1000L);
    int code = errno;
    int status = helper_kill(&helper);
    if (received < 0 && code == ETIMEDOUT)
        return fail(err, "%s did not answer within %d seconds", request.name, REPLY_SECONDS);
    if (received < 0)
        return helper_explain(&helper, status, err);

    struct reply reply = {0};
    transfer_reply(&decoder, &reply);
    if (!codec_is_complete(&decoder))
        return fail(err, "%s sent a malformed reply", request.name);
    *out = reply.texts;
    return reply.error ? fail_input(err, "%s", reply.error) : 0;
}
