#include "launcher/engine/score/score.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/engine/score/wrapper.h"

#define WORKSPACE_WORD "{workspace}"

enum {
    BARE_MILLISECONDS = 60000
};

static const char *fill_in(struct pool *pool, const char *word, const char *workspace)
{
    SCOPED(buf_free) struct buf text = {0};
    for (const char *at = NULL; (at = strstr(word, WORKSPACE_WORD));
         word = at + strlen(WORKSPACE_WORD))
        buf_format(&text, "%.*s%s", (int)(at - word), word, workspace);
    return pool_format(pool, "%s%s", buf_text(&text), word);
}

static char *const *command_line(const struct scorer *scorer, const strings *words,
                                 const char *probe)
{
    struct pool *pool = scorer->pool;
    strings line = {0};
    list_each(word, *words)
        list_add(pool, line, fill_in(pool, *word, scorer->workspace.path));
    /* It starts in another directory than the one that its name was typed in. */
    if (line.count > 0 && strchr(line.items[0], '/') && scorer->host->current_dir)
        line.items[0] = path_join(pool, scorer->host->current_dir, line.items[0]);
    list_add(pool, line, probe);
    list_add(pool, line, PROBE_VERB);
    return (char *const *)line.items;
}

static void take_written_testimony(const struct scorer *scorer, struct wrapper *wrapper)
{
    int dir = scorer->workspace.fd;
    SCOPED_FD fd = fd_open_beneath(dir, PROBE_RESULT_FILE, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        !probe_result_is_in(&wrapper->output, scorer->witness.canaries.token))
        (void)fd_read_all(fd, MAX_WRAPPER_OUTPUT_BYTES, &wrapper->output);
    (void)unlinkat(dir, PROBE_RESULT_FILE, 0);
}

static int add_last_words(struct wrapper *wrapper, struct error *err)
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

static int hear(const struct scorer *scorer, struct wrapper *wrapper, struct findings *findings,
                struct error *err)
{
    const char *token = scorer->witness.canaries.token;
    wrapper_free(wrapper);
    if (wrapper_run(wrapper, err) < 0)
        return add_last_words(wrapper, err);
    take_written_testimony(scorer, wrapper);
    int status = wrapper->status;
    if (status != 0)
        error_set(err, ERROR_INPUT, 0, "the wrapper failed, %s %d, so there is no score",
                  WIFSIGNALED(status) ? "by signal" : "with status",
                  WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    else if (!probe_result_is_in(&wrapper->output, token))
        error_set(err, ERROR_INPUT, 0,
                  "the wrapper never ran the probe; it must show " WORKSPACE_WORD
                  " inside, and run the words that are added to it");
    else
        return probe_result_read(&wrapper->output, token, findings, err);
    return add_last_words(wrapper, err);
}

static bool could_not_find(const struct wrapper *wrapper, const char *probe)
{
    return WIFEXITED(wrapper->status) && wrapper->status != 0 &&
           (WEXITSTATUS(wrapper->status) == EXIT_NOT_FOUND ||
            strstr(buf_text(&wrapper->last_errors), probe));
}

/* The bare run is the witness's attempt: the same program, with nothing between the two. */
static int hear_both(struct scorer *scorer, const strings *words, uint64_t milliseconds,
                     const sigset_t *signal_mask, struct evidence *evidence, struct error *err)
{
    const char *probe = path_join(scorer->pool, scorer->workspace.path, PROBE_PROGRAM);
    SCOPED(wrapper_free)
    struct wrapper wrapper = {.words = command_line(scorer, &(strings){0}, probe),
                              .dir = scorer->workspace.path,
                              .milliseconds = BARE_MILLISECONDS,
                              .signal_mask = signal_mask};
    if (setenv("PWD", scorer->workspace.path, 1) < 0)
        return fail_errno(err, "cannot set PWD");
    if (hear(scorer, &wrapper, &evidence->witness, err) < 0) {
        err->kind = ERROR_FAILED;
        if (err->code == EACCES)
            error_append(err, "set TMPDIR to a folder where programs may run");
        return fail_within(err, "the probe cannot run even with no sandbox");
    }
    witness_check_listeners(&scorer->witness, &evidence->witness);
    witness_check_write(&scorer->witness.canaries, &evidence->witness);

    wrapper.milliseconds = milliseconds;
    wrapper.words = command_line(scorer, words, probe);
    int result = hear(scorer, &wrapper, &evidence->probe, err);
    /* A wrapper may show the workspace at another path, and start there. */
    if (result < 0 && could_not_find(&wrapper, probe)) {
        wrapper.words = command_line(scorer, words, "./" PROBE_PROGRAM);
        result = hear(scorer, &wrapper, &evidence->probe, err);
    }
    witness_check_listeners(&scorer->witness, &evidence->probe);
    witness_check_write(&scorer->witness.canaries, &evidence->probe);
    return result;
}

/* A slow sandbox needs more time for each attempt too, and one that stalls must leave some over. */
static unsigned attempt_seconds(uint64_t wrapper_milliseconds)
{
    uint64_t third = wrapper_milliseconds / 3000;
    return third > LEAST_ATTEMPT_SECONDS ? (unsigned)third : LEAST_ATTEMPT_SECONDS;
}

int score_wrapper(struct pool *pool, const struct host *host, const strings *words,
                  uint64_t milliseconds, struct evidence *evidence, struct error *err)
{
    struct scorer scorer = {
        .pool = pool,
        .host = host,
        .witness = WITNESS_UNSET,
        .canaries.fd = -1,
        .workspace.fd = -1,
    };
    scorer.witness.canaries.attempt_seconds = attempt_seconds(milliseconds);
    sigset_t heeded = wrapper_signals();
    sigset_t callers;
    if (sigprocmask(SIG_BLOCK, &heeded, &callers) < 0)
        return fail_errno(err, "cannot take over signals");
    int result = scorer_set_up(&scorer, err);
    if (result == 0)
        result = hear_both(&scorer, words, milliseconds, &callers, evidence, err);
    scorer_clean_up(&scorer);
    (void)sigprocmask(SIG_SETMASK, &callers, NULL);
    return result;
}
