/* astbox score: measures a sandbox that something else builds. */
#include "launcher/engine/score/score.h"
#include "common/quantity.h"
#include "common/text.h"
#include "launcher/cli/expect.h"
#include "launcher/report/print.h"

enum {
    WRAPPER_MILLISECONDS = 60000
};

static const char *quote_words(struct pool *pool, const strings *words)
{
    SCOPED(buf_free) struct buf line = {0};
    list_each(word, *words) {
        buf_add(&line, line.length ? " " : "");
        text_quote(&line, *word);
    }
    return pool_copy(pool, buf_text(&line));
}

static int gather_witnessed(struct invocation *invocation, struct evidence *evidence,
                            const char **subject)
{
    struct error *err = &invocation->error;
    const char *timeout = option_value(invocation, OPTION_TIMEOUT);
    uint64_t milliseconds = WRAPPER_MILLISECONDS;
    if (timeout && quantity_parse(QUANTITY_DURATION, timeout, &milliseconds, err) < 0)
        return fail_within(err, "--timeout");
    *subject = quote_words(invocation->pool, &invocation->operands);
    const struct score_request request = {invocation->pool, &invocation->host,
                                          &invocation->operands, milliseconds, say};
    return score_wrapper(&request, evidence, err);
}

static int perform_score(struct invocation *invocation)
{
    return expect_and_print(invocation,
                            invocation->operands.count > 0 ? gather_witnessed : gather_self_check);
}

const struct command command_score = {
    .name = "score",
    .perform = perform_score,
    .groups = GROUP_EXPECT | GROUP_WRAPPER | GROUP_CARD | GROUP_BASELINE,
    .operands = "[-- WRAPPER...]",
    .summary = "score an external sandbox, or the one that this is in",
    .details =
        "WRAPPER starts in a fresh folder that holds the probe, and the probe's command line\n"
        "is added to it. {workspace} in its words becomes that folder's path.\n"
        "\n"
        "Examples:\n"
        "  astbox score -- firejail --noprofile --net=none\n"
        "  astbox score --expect L4:4 -- docker run --rm --network none \\\n"
        "      -u 1000 --security-opt no-new-privileges \\\n"
        "      -v {workspace}:{workspace} debian\n"
        "\n"
        "Exit status: 0 scored, and as expected; 1 not as expected; 2 bad input, or the\n"
        "wrapper failed, hung or never ran the probe.\n",
};
