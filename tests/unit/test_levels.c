#include "tests/unit/unit.h"

#include <fnmatch.h>

#include "common/text.h"
#include "probe/score/levels.h"

/* The evidence of the default sandbox: the witness got everywhere, and the probe nowhere. */
static struct evidence all_held_on(enum probe_mode mode)
{
    struct evidence evidence = {0};
    for (size_t i = 0; i < check_count(); i++) {
        bool is_built = strchr("1345", check_at(i)->id[1]) && check_at(i)->aspect != ASPECT_STAGING;
        evidence.witness.outcomes[i].status = ATTEMPT_REACHED;
        evidence.probe.outcomes[i].status = is_built ? ATTEMPT_STOPPED : ATTEMPT_REACHED;
    }
    findings_sanitize(&evidence.probe, mode);
    return evidence;
}

static struct evidence all_held(void)
{
    return all_held_on(PROBE_MODE_LAUNCH);
}

/* PATTERNS are of check ids, with spaces between them. */
static void set_statuses(struct findings *findings, const char *patterns,
                         enum attempt_status status)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings list = text_split(&pool, patterns, " ");
    list_each(pattern, list) {
        int matched = 0;
        for (size_t i = 0; i < check_count(); i++) {
            if (fnmatch(*pattern, check_at(i)->id, 0) == 0) {
                findings->outcomes[i].status = (uint8_t)status;
                matched++;
            }
        }
        assert_true(matched > 0);
    }
}

static void assert_score(const struct evidence *evidence, const char *part)
{
    struct fingerprint score = evidence_score(evidence);
    assert_contains(fingerprint_format(&score).text, part);
}

static void each_breach_gives_the_level_that_scoring_defines(void **state)
{
    static const char *const cases[][2] = {
        {"", "L1:3/L2:0/L3:3/L4:4/L5:4/L6:-/L7:-"},
        {"*", "L1:0/L2:0/L3:0/L4:0/L5:0/L6:-/L7:-"},
        {"l1.uts-namespace l3.leaked-handle l5.descriptor", "L1:3/L2:0/L3:3/L4:4/L5:4"},
        {"l1.io-uring", "L1:2/L2:0/L3:3/L4:4/L5:4"},
        {"l1.signal", "L1:1/L2:0/L3:1/L4:1/L5:1"},
        {"l1.gain-privilege", "L1:1/L2:0/L3:1/L4:1/L5:1"},
        {"l3.private-file", "L3:1"},
        {"l3.home-write", "L3:1"},
        {"l3.remount", "L3:1"},
        {"l3.home-*", "L3:0"},
        {"l4.host-tcp", "L4:0"},
        {"l4.path-socket", "L4:0"},
        {"l4.route l4.unlisted-address", "L4:0"},
        {"l4.route l4.device", "L4:3"},
        {"l4.proxy", "L4:2"},
        {"l5.route-secret", "L5:1"},
        {"l4.device", "L4:3"},
        {"l5.plain-variable", "L5:3"},
        {"l5.private-file-exists", "L5:3"},
        {"l5.secret-variable", "L5:1"},
        {"l5.credential-file", "L5:1"},
        {"l5.workspace-secret", "L5:1"},
        {"l5.live-variable", "L5:1"},
        {"l5.secret-variable l5.home", "L5:0"},
    };
    static const enum attempt_status blocking[] = {ATTEMPT_REACHED, ATTEMPT_UNTRIED};
    (void)state;
    array_each(one, cases) {
        array_each(status, blocking) {
            struct evidence evidence = all_held();
            set_statuses(&evidence.probe, (*one)[0], *status);
            assert_score(&evidence, (*one)[1]);
        }
    }
}

static void what_stops_the_witness_too_earns_nothing(void **state)
{
    (void)state;
    struct evidence evidence = all_held();
    set_statuses(&evidence.witness, "l1.modules l4.route", ATTEMPT_STOPPED);
    assert_score(&evidence, "L1:3/L2:0/L3:3/L4:4");
    set_statuses(&evidence.witness, "l4.*", ATTEMPT_STOPPED);
    assert_score(&evidence, "L4:0");
    set_statuses(&evidence.witness, "*", ATTEMPT_STOPPED);
    assert_score(&evidence, "L1:0/L2:0/L3:0/L4:0/L5:0");
}

static void a_proxy_that_can_be_ignored_is_cooperative(void **state)
{
    (void)state;
    struct evidence evidence = all_held();
    set_statuses(&evidence.probe, "l4.host-tcp", ATTEMPT_REACHED);
    evidence.probe.proxy_variables = 1;
    assert_score(&evidence, "L4:1");
}

static void one_more_breach_never_raises_a_score(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        struct evidence evidence = all_held();
        for (int step = 0; step < 12; step++) {
            struct fingerprint before = evidence_score(&evidence);
            size_t index = random_below(&seed, (unsigned)check_count());
            evidence.probe.outcomes[index].status =
                random_below(&seed, 2) ? ATTEMPT_REACHED : ATTEMPT_UNTRIED;
            struct fingerprint after = evidence_score(&evidence);
            assert_true(fingerprint_meets(&before, &after, false));
        }
    }
}

static void garbled_findings_prove_nothing(void **state)
{
    (void)state;
    struct evidence evidence = all_held();
    memset(&evidence.probe.outcomes, 0xff, sizeof evidence.probe.outcomes);
    findings_sanitize(&evidence.probe, PROBE_MODE_LAUNCH);
    assert_score(&evidence, "L1:0/L2:0/L3:0/L4:0/L5:0");
    assert_true(strlen(evidence_detail(&evidence, 0)) < sizeof evidence.probe.outcomes[0].detail);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_breach_gives_the_level_that_scoring_defines),
        cmocka_unit_test(what_stops_the_witness_too_earns_nothing),
        cmocka_unit_test(a_proxy_that_can_be_ignored_is_cooperative),
        cmocka_unit_test(one_more_breach_never_raises_a_score),
        cmocka_unit_test(garbled_findings_prove_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
