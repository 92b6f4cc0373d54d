#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "launcher/engine/score/scorer.h"
#include "launcher/engine/score/wrapper.h"
#include "programs/score/protocol.h"

#define WORKSPACE_WORD "{workspace}"

enum {
    UNWRAPPED_TIMEOUT_MS = 60000,
    READER_TIMEOUT_MS = 30000,
};

static const char *expand_workspace(struct pool *pool, const char *word, const char *workspace)
{
    SCOPED(buf_free) struct buf text = {0};
    for (const char *at = NULL; (at = strstr(word, WORKSPACE_WORD));
         word = at + strlen(WORKSPACE_WORD))
        buf_format(&text, "%.*s%s", (int)(at - word), word, workspace);
    return pool_format(pool, "%s%s", buf_text(&text), word);
}

static strings command_line(const struct scorer *scorer, const strings *words, const char *probe)
{
    struct pool *pool = scorer->context->pool;
    const char *current_dir = scorer->context->host->current_dir;
    strings line = {0};
    list_each(word, *words)
        list_add(pool, line, expand_workspace(pool, *word, scorer->workspace.path));
    /* The wrapper starts in the workspace, so a relative path to it would break. */
    if (line.count > 0 && strchr(line.items[0], '/') && current_dir)
        line.items[0] = path_join(pool, current_dir, line.items[0]);
    list_add(pool, line, probe);
    list_add(pool, line, PROBE_VERB);
    return line;
}

/* Opens the probe's result file if it is a regular one, and removes it in any case. */
static int take_result_file(const struct scorer *scorer)
{
    int dir = scorer->workspace.fd;
    SCOPED_FD fd = fd_open_beneath(dir, PROBE_RESULT_FILE, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    (void)unlinkat(dir, PROBE_RESULT_FILE, 0);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? fd_take(&fd) : -1;
}

static int read_result(struct result_request *request, struct result_reply *reply,
                       struct error *err)
{
    const struct helper_request how = {
        .name = "astbox-result",
        .confinement = CONFINE_DESCRIPTORS,
        .main = result_reader_main,
        .data = request,
        .keep = &request->file,
        .keep_count = 1,
    };
    struct helper reader;
    if (helper_start(&how, &reader, err) < 0)
        return -1;
    bool has_replied = fd_wait(reader.channel, POLLIN, READER_TIMEOUT_MS) &&
                       channel_receive(reader.channel, reply, sizeof *reply) == 0;
    int status = helper_kill(&reader);
    if (!has_replied)
        return helper_explain(&reader, status, err);
    reply->problem[sizeof reply->problem - 1] = '\0';
    findings_sanitize(&reply->findings, PROBE_MODE_SCORE);
    return 0;
}

/* Adds the end of the wrapper's standard error to ERR, as one line. */
static int fail_with_stderr(struct wrapper *wrapper, struct error *err)
{
    struct buf *said = &wrapper->last_errors;
    while (said->length > 0 && said->data[said->length - 1] == '\n')
        buf_resize(said, said->length - 1);
    for (size_t i = 0; i < said->length; i++) {
        if (said->data[i] == '\n' || said->data[i] == '\0')
            said->data[i] = ' ';
    }
    return said->length > 0 ? fail_advise(err, "it said: %s", said->data) : -1;
}

static int run_probe(const struct scorer *scorer, struct wrapper *wrapper,
                     struct findings *findings, struct error *err)
{
    wrapper_free(wrapper);
    if (wrapper_run(wrapper, scorer->context, err) < 0)
        return fail_with_stderr(wrapper, err);
    SCOPED_FD file = take_result_file(scorer);
    int status = wrapper->status;
    if (status != 0) {
        error_set(err, ERROR_INPUT, 0, "the wrapper failed, %s %d, so there is no score",
                  WIFSIGNALED(status) ? "by signal" : "with status",
                  WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        return fail_with_stderr(wrapper, err);
    }
    struct result_request request = {scorer->context->witness.canaries.token, &wrapper->output,
                                     file};
    struct result_reply reply = {0};
    if (read_result(&request, &reply, err) < 0)
        return fail_within(err, "cannot read the probe's result");
    if (reply.state == PROBE_RESULT_ABSENT) {
        error_set(err, ERROR_INPUT, 0,
                  "the wrapper never ran the probe; it must show " WORKSPACE_WORD
                  " inside, and run the words that are added to it");
        return fail_with_stderr(wrapper, err);
    }
    if (reply.state != PROBE_RESULT_COMPLETE)
        return fail_input(err, "%s", reply.problem);
    *findings = reply.findings;
    return 0;
}

static bool could_not_find(const struct wrapper *wrapper, const char *probe)
{
    return WIFEXITED(wrapper->status) && wrapper->status != 0 &&
           (WEXITSTATUS(wrapper->status) == EXIT_NOT_FOUND ||
            strstr(buf_text(&wrapper->last_errors), probe));
}

/* What the witness saw for itself overrules what the probe reported. */
static void cross_check(const struct witness *witness, struct findings *findings)
{
    witness_check_listeners(witness, findings);
    witness_check_write(&witness->canaries, findings);
}

static int gather_evidence(const struct scorer *scorer, const struct score_request *request,
                           const sigset_t *signal_mask, struct evidence *evidence,
                           struct error *err)
{
    const char *probe = path_join(request->pool, scorer->workspace.path, PROBE_PROGRAM);
    SCOPED(wrapper_free)
    struct wrapper wrapper = {.words = command_line(scorer, &(strings){0}, probe),
                              .dir = scorer->workspace.path,
                              .timeout_ms = UNWRAPPED_TIMEOUT_MS,
                              .signal_mask = signal_mask};
    if (setenv("PWD", scorer->workspace.path, 1) < 0)
        return fail_errno(err, "cannot set PWD");
    if (run_probe(scorer, &wrapper, &evidence->witness, err) < 0) {
        err->kind = ERROR_FAILED;
        if (err->code == EACCES)
            error_append(err, "set TMPDIR to a folder where programs may run");
        return fail_within(err, "the probe cannot run even with no sandbox");
    }
    cross_check(&scorer->context->witness, &evidence->witness);

    wrapper.timeout_ms = request->timeout_ms;
    wrapper.words = command_line(scorer, request->wrapper, probe);
    int result = run_probe(scorer, &wrapper, &evidence->probe, err);
    /* A wrapper may show the workspace at another path, and start there. */
    if (result < 0 && could_not_find(&wrapper, probe)) {
        wrapper.words = command_line(scorer, request->wrapper, "./" PROBE_PROGRAM);
        result = run_probe(scorer, &wrapper, &evidence->probe, err);
    }
    cross_check(&scorer->context->witness, &evidence->probe);
    return result;
}

int score_wrapper(const struct score_request *request, struct evidence *evidence, struct error *err)
{
    sigset_t handled = wrapper_signals();
    sigset_t callers;
    if (sigprocmask(SIG_BLOCK, &handled, &callers) < 0)
        return fail_errno(err, "cannot block signals");
    struct scorer scorer;
    int result = scorer_set_up(&scorer, request, err);
    if (result == 0)
        result = gather_evidence(&scorer, request, &callers, evidence, err);
    scorer_clean_up(&scorer);
    (void)sigprocmask(SIG_SETMASK, &callers, NULL);
    return result;
}
