#include "tests/unit/unit.h"

#include <unistd.h>

#include "probe/checks/checks.h"
#include "probe/external/external.h"
#include "probe/external/result.h"
#include "programs/score/parse.h"

#define TOKEN "0123456789abcdef0123456789abcdef"

static void only_a_hardware_hypervisor_is_one(void **state)
{
    static const struct kernel_identity witness = {"one", "Linux 6.12"};
    static const struct {
        struct machine machine;
        enum kernel_kind kind;
    } cases[] = {
        {{{"one", "Linux 6.12"}, true, "KVMKVMKVM"}, KERNEL_SHARED},
        {{{"one", "a version that was mounted over"}, true, "KVMKVMKVM"}, KERNEL_SHARED},
        {{{"", "Linux 6.12"}, true, "KVMKVMKVM"}, KERNEL_SHARED},
        {{{"", ""}, false, "KVMKVMKVM"}, KERNEL_SHARED},
        {{{"", "Linux 4.4.0"}, false, "KVMKVMKVM"}, KERNEL_IN_USER_SPACE},
        {{{"two", "Linux 6.12"}, true, ""}, KERNEL_IN_USER_SPACE},
        {{{"two", "Linux 6.12"}, true, "TCGTCGTCGTCG"}, KERNEL_ON_EMULATED_CPU},
        {{{"two", "Linux 6.12"}, true, "KVMKVMKVM"}, KERNEL_ON_VIRTUAL_CPU},
    };
    (void)state;
    array_each(one, cases)
        assert_int_equal(machine_classify(&one->machine, &witness), one->kind);
}

static void a_virtual_machine_is_level_4_only_if_the_rest_holds(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    for (size_t i = 0; i < check_count(); i++) {
        evidence.witness.outcomes[i].status = ATTEMPT_REACHED;
        evidence.probe.outcomes[i].status = ATTEMPT_STOPPED;
    }
    findings_sanitize(&evidence.probe, PROBE_MODE_SCORE);
    assert_int_equal(evidence_score(&evidence).strength[LAYER_COMPUTE], 4);
    evidence.probe.outcomes[check_index("l1.signal")].status = ATTEMPT_REACHED;
    assert_int_equal(evidence_score(&evidence).strength[LAYER_COMPUTE], 1);
}

static void a_damaged_result_is_refused_or_still_whole(void **state)
{
    (void)state;
    struct findings sent = {.proxy_variables = 7};
    array_each(outcome, sent.outcomes)
        *outcome = (struct outcome){ATTEMPT_REACHED, "so it was"};
    findings_sanitize(&sent, PROBE_MODE_SCORE);
    uint64_t seed = 5;
    for (int round = 0; round < PROPERTY_ROUNDS / 20; round++) {
        SCOPED(buf_free) struct buf text = {0};
        probe_result_write(&sent, TOKEN, &text);
        for (int damage = round % 4; damage > 0; damage--)
            text.data[random_below(&seed, (unsigned)text.length)] = (char)random_below(&seed, 256);
        struct findings received;
        struct error err;
        int result = probe_result_read(&text, TOKEN, &received, &err);
        assert_true(result == 0 || round % 4 > 0);
        for (size_t i = 0; result == 0 && i < check_count(); i++)
            assert_int_equal(received.outcomes[i].status, sent.outcomes[i].status);
    }
}

static void the_input_comes_back_whole_or_not_at_all(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct probe_input sent = {
        .canaries.token = TOKEN,
        .host_files = {.started.tv_sec = 7, .home = "/home/ada", .mounts = "1 2\n"}};
    list_add(&pool, sent.host_files.installed, "/usr");
    list_add(&pool, sent.probe_paths, (struct probe_path){.path = "/home/ada", .inode = 12});
    SCOPED(buf_free) struct buf text = {0};
    probe_input_write(&sent, &text);
    struct probe_input got;
    struct error err;
    assert_int_equal(probe_input_read(&pool, &text, &got, &err), 0);
    assert_string_equal(got.canaries.token, TOKEN);
    assert_string_equal(got.probe_paths.items[0].path, "/home/ada");
    assert_int_equal(got.host_files.started.tv_sec, 7);
    assert_string_equal(got.host_files.mounts, "1 2\n");
    assert_int_equal(got.host_files.installed.count, 1);
    buf_resize(&text, text.length - 1);
    assert_int_equal(probe_input_read(&pool, &text, &got, &err), -1);
}

static void stall(const void *data, struct outcome *outcome)
{
    (void)data;
    stopped(outcome, "so far");
    pause();
}

static void an_attempt_that_stalls_proves_nothing(void **state)
{
    (void)state;
    struct canaries canaries = {.mode = PROBE_MODE_SCORE, .attempt_seconds = 1};
    struct outcome outcome = {0};
    assert_false(
        attempt_forked(&(struct probe_context){.canaries = &canaries}, stall, NULL, &outcome));
    assert_int_equal(outcome.status, ATTEMPT_UNTRIED);
    assert_string_equal(outcome.detail, "the attempt took over 1 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_hardware_hypervisor_is_one),
        cmocka_unit_test(a_virtual_machine_is_level_4_only_if_the_rest_holds),
        cmocka_unit_test(a_damaged_result_is_refused_or_still_whole),
        cmocka_unit_test(the_input_comes_back_whole_or_not_at_all),
        cmocka_unit_test(an_attempt_that_stalls_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
