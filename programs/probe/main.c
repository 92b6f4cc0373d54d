/* astbox-probe: the probe as a static program. It makes a self-check of the place that it runs
 * in or, when `astbox score` starts it, tries that witness's canaries. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/cli/expect.h"
#include "launcher/cli/reference.h"
#include "launcher/engine/score/secrets.h"
#include "probe/external/external.h"
#include "probe/external/result.h"

static const struct command command_probe = {
    .name = PROBE_PROGRAM,
    .groups = GROUP_EXPECT | GROUP_CARD | GROUP_BASELINE,
    .summary = "score the sandbox that this runs in",
    .details =
        "With no witness outside, what cannot be known is a dash; 'astbox score -- WRAPPER'\n"
        "knows more.\n"
        "\n"
        "Exit status: 0 scored, and as expected; 1 not as expected; 2 bad input.\n",
};

static int answer_witness(struct invocation *invocation, const char *program)
{
    struct pool *pool = invocation->pool;
    const char *dir = pool_copy_n(pool, program, (size_t)(path_name(program) - program));
    const char *path = pool_format(pool, "%s" PROBE_INPUT_FILE, dir);
    SCOPED(buf_free) struct buf text = {0};
    struct probe_input input;
    if (file_read(AT_FDCWD, path, MAX_PROBE_INPUT_BYTES, &text) < 0)
        return fail_errno(&invocation->error, "cannot read %s, which 'astbox score' writes", path);
    if (probe_input_read(pool, &text, &input, &invocation->error) < 0)
        return -1;
    input.host_files.find_secrets = score_find_secrets;
    struct findings findings;
    external_probe(&input, &findings);

    SCOPED(buf_free) struct buf result = {0};
    probe_result_write(&findings, input.canaries.token, &result);
    (void)fd_write_all(STDOUT_FILENO, result.data, result.length);
    /* Under a limit on file size, the signal would turn a complete result into a failure. */
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)file_create(AT_FDCWD, pool_format(pool, "%s" PROBE_RESULT_FILE, dir), 0644, result.data,
                      result.length);
    return EXIT_YES;
}

static int print_help(struct invocation *invocation)
{
    SCOPED(buf_free) struct buf text = {0};
    buf_add(&text, "Usage: " PROBE_PROGRAM " [OPTIONS]\n\n"
                   "Score the sandbox that this runs in.\n\nOptions:\n");
    options_describe(invocation, &text, &command_probe);
    buf_format(&text, "\n%s", command_probe.details);
    return output_text(invocation, &text);
}

static int dispatch(struct invocation *invocation, char **words)
{
    if (words[1] && streq(words[1], PROBE_VERB))
        return answer_witness(invocation, words[0]);
    if (words[1] && streq(words[1], "--version")) {
        SCOPED(buf_free) struct buf text = {0};
        buf_add(&text, PROBE_PROGRAM " " ASTBOX_VERSION "\n");
        return output_text(invocation, &text);
    }
    if (words[1] && streq(words[1], REFERENCE_FLAG))
        return reference_print(invocation, &(const struct command *){&command_probe}, 1);
    if (options_parse(invocation, &command_probe, words + 1) < 0 ||
        output_check_format(invocation, &command_probe) < 0)
        return -1;
    return option_given(invocation, OPTION_HELP) ? print_help(invocation)
                                                 : expect_and_print(invocation, gather_self_check);
}

int main(int argc, char **argv)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct invocation invocation = {.pool = &pool};
    int status = argc > 0 ? dispatch(&invocation, argv) : EXIT_BAD_INPUT;
    if (status >= 0)
        return status;
    say("%s", invocation.error.text);
    return invocation.error.kind == ERROR_INPUT ? EXIT_BAD_INPUT : EXIT_NO;
}
