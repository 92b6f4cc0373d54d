/* What passes between astbox and the probe: the lines that a wrapper prints, the findings that
 * astbox's own probe sends, and the input file. */
#include "launcher/engine/score/report.h"
#include "launcher/report/text.h"
#include "probe/external/external.h"
#include "probe/external/result.h"
#include "programs/score/parse.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "T"

static void parse(const struct buf *output)
{
    struct findings findings;
    struct error err;
    if (probe_result_read(output, TOKEN, &findings, &err) < 0)
        return;
    require(probe_result_is_in(output, TOKEN));
    for (size_t i = 0; i < check_count(); i++) {
        const struct outcome *outcome = &findings.outcomes[i];
        require((outcome->status == ATTEMPT_LEFT_OUT) != check_is_for(i, PROBE_MODE_SCORE));
        require(memchr(outcome->detail, '\0', sizeof outcome->detail));
    }
}

/* By itself, and followed by a result that lacks only its first line. */
static void try_as_lines(struct input input)
{
    SCOPED(buf_free) struct buf whole = {0};
    SCOPED(buf_free) struct buf output = {0};
    struct findings findings = {0};
    findings_sanitize(&findings, PROBE_MODE_SCORE);
    probe_result_write(&findings, TOKEN, &whole);

    buf_add_n(&output, input.data, input.size);
    parse(&output);
    buf_add(&output, strchr(buf_text(&whole), '\n'));
    parse(&output);
}

/* Whatever else was found, one more breach never raises a level. */
static void breach(struct evidence *evidence, size_t index)
{
    struct fingerprint before = evidence_score(evidence);
    if (evidence->probe.outcomes[index].status == ATTEMPT_STOPPED)
        evidence->probe.outcomes[index].status = ATTEMPT_REACHED;
    struct fingerprint after = evidence_score(evidence);
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        require(after.strength[layer] <= before.strength[layer] || after.strength[layer] <= 0);
}

/* A perfect result, with some outcomes replaced. Each part gives the check, the witness's status,
 * and the probe's outcome. */
static void try_as_findings(struct input input)
{
    struct evidence evidence = {0};
    enum probe_mode mode = input_next_byte(&input) % 2 ? PROBE_MODE_SCORE : PROBE_MODE_VERIFY;
    size_t breached = input_next_byte(&input) % check_count();
    for (size_t i = 0; i < check_count(); i++) {
        evidence.witness.outcomes[i].status = ATTEMPT_REACHED;
        evidence.probe.outcomes[i].status = ATTEMPT_STOPPED;
    }
    while (input.size > 0) {
        struct input part = input_next_part(&input);
        size_t index = input_next_byte(&part) % check_count();
        evidence.witness.outcomes[index].status = input_next_byte(&part);
        input_next_message(&part, &evidence.probe.outcomes[index], sizeof(struct outcome));
    }
    findings_sanitize(&evidence.witness, mode);
    findings_sanitize(&evidence.probe, mode);
    breach(&evidence, breached);

    SCOPED(buf_free) struct buf card = {0};
    struct expectation expected = {.target = fingerprint_blank()};
    expected.target.strength[breached % LAYER_COUNT] = 3;
    SCOPED_JSON report = report_of_external(&evidence, &expected, "wrapper");
    render_score_card(&card, report, false);
    require(is_inert(&card));
}

/* As the list of paths, after a valid header. */
static void try_as_input(struct input input)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf again = {0};
    struct probe_input decoded = {.host_files = {.home = "", .mounts = ""}};
    probe_input_write(&decoded, &text);
    buf_add_n(&text, input.data, input.size);
    if (probe_input_read(&pool, &text, &decoded, &(struct error){0}) < 0)
        return;
    probe_input_write(&decoded, &again);
    require(again.length == text.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint8_t form = input_next_byte(&input);
    (form == 'f' ? try_as_findings : form == 'b' ? try_as_input : try_as_lines)(input);
    return 0;
}
