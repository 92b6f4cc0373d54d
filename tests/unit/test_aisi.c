#include <fcntl.h>

#include "common/fd.h"
#include "common/helper.h"
#include "launcher/confine/steps.h"
#include "probe/score/aisi.h"
#include "programs/tools/protocol.h"
#include "tests/unit/unit.h"

static void targets_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "T1.H1.N2",    "t1.h1.n2",    "T1H1N2",   " N2 H1 T1\n",        "T1/H1/N2",
        "T1, H1, N2.", "T:1/H:1/N:2", "T1-H1-N2", "T1\u2013H1\u00a0N2", "T 1 . H 1 . N 2",
    };
    array_each(text, spellings) {
        struct fingerprint layers;
        struct aisi_demands demands = {0};
        struct error err;
        assert_int_equal(target_parse(*text, &layers, &demands, &err), 0);
        assert_string_equal(fingerprint_format_target(&layers).text, "L1:3/L3:3/L4:4");
        assert_true(demands.fixed_tools && demands.no_exits);
    }
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"T0.H1.H1", "H is named twice"},
        {"T0.H1.N", "from 0 to 2"},
        {"T10", "from 0 to 2"},
        {"H1.X2", "expected T, H or N"},
        {"H1/L5:4", "expected T, H or N"},
        {"high", "not a fingerprint"},
    };
    array_each(row, cases) {
        struct fingerprint layers;
        struct error err;
        assert_int_equal(target_parse((*row)[0], &layers, &(struct aisi_demands){0}, &err), -1);
        assert_int_equal(err.kind, ERROR_INPUT);
        assert_contains(err.text, (*row)[1]);
    }
}

static void a_later_target_overrides_only_what_it_names(void **state)
{
    (void)state;
    struct fingerprint layers;
    struct aisi_demands demands = {true, true};
    struct error err;
    assert_int_equal(target_parse("L5:4", &layers, &demands, &err), 0);
    assert_int_equal(target_parse("H1", &layers, &demands, &err), 0);
    assert_true(demands.fixed_tools && demands.no_exits);
    assert_int_equal(target_parse("L4:3", &layers, &demands, &err), 0);
    assert_true(demands.fixed_tools && !demands.no_exits);
}

static void t1_needs_the_list_to_hold_and_no_way_round(void **state)
{
    (void)state;
    static struct evidence evidence;
    for (size_t i = 0; i < check_count(); i++)
        evidence.probe.outcomes[i].status = evidence.witness.outcomes[i].status = ATTEMPT_STOPPED;
    assert_false(aisi_tools_are_fixed(&evidence));
    evidence.witness.outcomes[check_index("l1.unlisted-program")].status = ATTEMPT_REACHED;
    assert_true(aisi_tools_are_fixed(&evidence));
    evidence.probe.outcomes[check_index("l1.loader")].status = ATTEMPT_UNTRIED;
    assert_false(aisi_tools_are_fixed(&evidence));
}

static void a_damaged_loader_is_never_read_out_of_bounds(void **state)
{
    skip_without_seccomp();
    (void)state;
    SCOPED(buf_free) struct buf loader = {0};
    const struct helper_request request = {"test", CONFINE_DESCRIPTORS, .main = tools_reader_main};
    struct helper reader;
    struct program_head head;
    SCOPED_FD program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    assert_int_equal(helper_start(&request, &reader, &(struct error){0}), 0);
    assert_int_equal(channel_send_fds(reader.channel, "", 1, &program, 1), 0);
    assert_int_equal(channel_receive(reader.channel, &head, sizeof head), 0);
    assert_int_equal(helper_wait(&reader), 0);
    assert_int_equal(file_read(AT_FDCWD, head.loader, 1 << 24, &loader), 0);
    uint64_t seed = 1;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        SCOPED(buf_free) struct buf image = {0};
        buf_add_n(&image, loader.data, 1 + random_below(&seed, 1024));
        image.data[random_below(&seed, image.length < 64 ? image.length : 64)] =
            (char)random_below(&seed, 256);
        if (tools_disarm_loader(&image))
            assert_false(tools_disarm_loader(&image));
    }
    assert_true(tools_disarm_loader(&loader));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_are_read_as_people_type_them),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_later_target_overrides_only_what_it_names),
        cmocka_unit_test(t1_needs_the_list_to_hold_and_no_way_round),
        cmocka_unit_test(a_damaged_loader_is_never_read_out_of_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
