#include "tests/unit/unit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/bounds.h"
#include "common/fd.h"
#include "common/mounts.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/run.h"
#include "launcher/modules/limits/enforcer.h"

#define GIB (UINT64_C(1) << 30)

static const struct host laptop = {.uid = 1000, .landlock_abi = 6};

static void reads_figures_as_people_write_them(void **state)
{
    static const struct {
        enum quantity kind;
        const char *spellings;
        uint64_t value;
    } cases[] = {
        {QUANTITY_SIZE, "2g|2G|2GiB|2 GB| 2 Gi |2048m|2147483648|2.0gb", 2 * GIB},
        {QUANTITY_SIZE, "1.5k|1536 bytes|1536B", 1536},
        {QUANTITY_RATE, "1G|1 GiB/s", GIB},
        {QUANTITY_DURATION, "90|90s|1m30s|1m 30s|1.5m|90 seconds|1 min 30 sec|90000ms", 90000},
        {QUANTITY_DURATION, "1d|24H|23h60m", 86400000},
        {QUANTITY_FRACTION, "0.5|.5|0.5004", 500},
        {QUANTITY_WHOLE, "512|0512", 512},
    };
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    array_each(one, cases) {
        strings spellings = text_split(&pool, one->spellings, "|");
        list_each(text, spellings) {
            uint64_t value = 0;
            struct error err = {0};
            (void)quantity_parse(one->kind, *text, &value, &err);
            assert_string_equal(err.text, "");
            assert_int_equal(value, one->value);
        }
    }
}

static void refuses_what_is_not_a_figure(void **state)
{
    static const char *const bad[] = {
        [QUANTITY_SIZE] = " |G|-1G|+1G|1e9|0x10|inf|1,5G|1.2.3|.|2G2M|2Q|1G/s|99999999999T",
        [QUANTITY_RATE] = "1G/h|/s",
        [QUANTITY_DURATION] = "1m30|30s1m|1m1m|1 30s|1:30|1y|never",
        [QUANTITY_FRACTION] = "500m|50%|nan",
        [QUANTITY_WHOLE] = "1.5|1k|18446744073709551617",
    };
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    for (size_t kind = 0; kind < COUNT(bad); kind++) {
        strings texts = text_split(&pool, bad[kind], "|");
        list_add(&pool, texts, "");
        list_each(text, texts) {
            uint64_t value = 0;
            struct error err = {0};
            assert_int_equal(quantity_parse(kind, *text, &value, &err), -1);
            assert_int_equal(err.kind, ERROR_INPUT);
            assert_contains(err.text, *text);
        }
    }
}

static void every_figure_reads_back_as_it_is_printed(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        enum quantity kind = random_of(&seed, limit_kinds).quantity;
        uint64_t value = random_below(&seed, 1000000);
        value <<= random_below(&seed, 32);
        uint64_t again = 0;
        struct error err;
        assert_int_equal(quantity_parse(kind, quantity_format(kind, value).text, &again, &err), 0);
        assert_int_equal(again, value);
    }
}

static int plan_from(struct pool *pool, const char *yaml, struct plan *plan, struct error *err)
{
    struct profile *profile = profile_new(pool, modules);
    struct node document;
    if (document_parse(pool, "p", yaml, strlen(yaml), &document, err) < 0 ||
        profile_apply(pool, &laptop, profile, &document, "/", err) < 0 ||
        profile_configure(pool, &laptop, profile, err) < 0)
        return -1;
    struct context *context =
        run_context(run_new(&(struct run_options){pool, &laptop, .profile = profile}));
    context->plan.backend = context->plan.best_backend = backend_for(&laptop);
    int result = plan_levels(context, err);
    *plan = context->plan;
    return result;
}

static void a_bad_profile_says_where_and_why(void **state)
{
    static const char *const cases[][2] = {
        {"limits: {memroy: 1G}", "p:1: unknown key 'memroy'; the nearest valid key is 'memory'"},
        {"limits:\n  pids: 1", "p:2: pids must be from 2 to 4194304"},
        {"limits: {time: 0}", "time must be from 1ms to 365d"},
        {"limits: {disk: [1G]}", "expected a single value"},
        {"limits: 1G", "expected a mapping"},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct plan plan;
        struct error err = {0};
        assert_int_equal(plan_from(&pool, (*one)[0], &plan, &err), -1);
        assert_contains(err.text, (*one)[1]);
    }
}

static void plans_what_is_asked_for_and_what_that_needs(void **state)
{
    static const char *const cases[][3] = {
        {"{target: 'L1:3'}", "L1:3", ""},
        {"{target: 'L2:1'}", "L1:2/L2:2", "deadline,hard limits,"},
        {"{target: 'L2:3'}", "L1:3/L2:3/L3:3",
         "deadline,memory cgroup,cpu cgroup,pids cgroup,read-only cgroup,scratch cap,"},
        {"{target: 'L4:0', limits: {time: 1}}", "L1:2", "deadline,"},
        {"{target: 'L2:0', limits: {cpus: 1}}", "L1:3/L3:3", "cpu cgroup,read-only cgroup,"},
        {"{target: 'L2:2', limits: {pids: 9}}", "L1:3/L2:2/L3:3",
         "deadline,hard limits,pids cgroup,read-only cgroup,scratch cap,"},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct plan plan = {0};
        struct error err;
        assert_int_equal(plan_from(&pool, (*one)[0], &plan, &err), 0);
        struct fingerprint aim = plan_aim(&plan);
        assert_string_equal(fingerprint_format_target(&aim).text, (*one)[1]);
        const char *built = "";
        for (int id = 0; id < MECHANISM_COUNT; id++) {
            if (plan.builds[id] && mechanisms[id].layer == LAYER_RESOURCES)
                built = pool_format(&pool, "%s%s,", built, mechanisms[id].name);
        }
        assert_string_equal(built, (*one)[2]);
    }
}

static void reads_each_form_of_a_mount(void **state)
{
    (void)state;
    char table[] = "7 1 8:2 /a\\040-\\040b /c\\134040\\012 ro shared:4 master:1 - ext4 - rw,sync\n"
                   "cut short\n"
                   "8 1 0:3 / /d\\ rw,nosuid - tmpfs  rw,size=4k\n";
    char *rest = table;
    struct mounted mount;
    assert_true(mounts_next(&rest, &mount));
    assert_true(mount.id == 7 && mount.device == makedev(8, 2) && !mount.writable);
    assert_string_equal(mount.root, "/a - b");
    assert_string_equal(mount.point, "/c\\040\n");
    assert_string_equal(mount.type, "ext4");
    assert_string_equal(mount.options, "rw,sync");
    assert_true(mounts_next(&rest, &mount) && mount.writable);
    assert_string_equal(mount.point, "/d\\");
    assert_string_equal(mount.options, "rw,size=4k");
    assert_false(mounts_next(&rest, &mount));
}

static const char *dir_of(struct pool *pool, const char *mountinfo, const char *membership,
                          enum controller controller, const char *parent)
{
    struct cgroup_map map = {.mounts = cgroup_parse_mounts(pool, pool_copy(pool, mountinfo))};
    cgroup_locate(pool, membership, &map);
    const struct cgroup_place *place = &map.places[controller];
    const char *dir = parent ? parent_resolve(pool, &map, place, parent) : place->dir;
    return dir ? dir : "nowhere";
}

static void finds_a_group_on_each_kind_of_host(void **state)
{
    static const char v2[] = "1 0 8:1 / / rw - ext4 /dev/a rw\n"
                             "2 1 0:2 / /c rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    static const char v1[] = "2 1 0:2 / /c/cpuset rw - cgroup cgroup rw,cpuset\n"
                             "3 1 0:3 / /c/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                             "4 1 0:4 / /c/memory rw - cgroup cgroup rw,memory\n"
                             "5 1 0:5 / /c/unified rw - cgroup2 cgroup2 rw";
    static const char in_v1[] = "3:cpuset:/cpu\n2:cpu,cpuacct:/a\n1:memory:/b\n0::/d\n";
    static const char *const cases[][4] = {
        {v2, "0::/a/b:c\n", NULL, "/c/a/b:c"},
        {v2, "0::/\n", NULL, "/c"},
        {v2, "0::/../a\n", NULL, "nowhere"},
        {v2, "garbage", NULL, "nowhere"},
        {"2 1 0:2 /../.. /c rw - cgroup2 none rw", "0::/", NULL, "nowhere"},
        {"2 1 0:2 /a\\134b /c\\040d ro - cgroup2 none rw", "0::/a\\b/e", NULL, "/c d/e"},
        {v1, in_v1, NULL, "/c/cpu,cpuacct/a"},
        {v1, in_v1, "x", "/c/cpu,cpuacct/a/x"},
        {v1, in_v1, "/x/", "/c/cpu,cpuacct/x"},
        {v1, in_v1, "/c/memory/x", "/c/cpu,cpuacct/x"},
        {v2, "0::/a", "/c/x", "/c/x"},
    };
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    array_each(one, cases)
        assert_string_equal(dir_of(&pool, (*one)[0], (*one)[1], CONTROLLER_CPU, (*one)[2]),
                            (*one)[3]);
}

static void systemd_keeps_the_group_of_each_kind_of_unit(void **state)
{
    static const char *const kept[] = {"/c", "/c/a.slice", "/c/a.service", "/c/a.socket",
                                       "/c/a.mount"};
    (void)state;
    struct cgroup_place own = {.mount = &(struct cgroup_mount){.point = "/c"}};
    array_each(dir, kept) {
        own.dir = *dir;
        assert_false(systemd_has_delegated(&own, *dir));
    }
    own.dir = "/c/a.service/leaf";
    assert_true(systemd_has_delegated(&own, "/c/a.service"));
}

static void ignore_signal(struct sandbox *sandbox, enum signal_target target, int signal_number)
{
    (void)sandbox;
    (void)target;
    (void)signal_number;
}

/* A directory stands in for the cgroup. */
static void the_cap_on_cpus_goes_only_after_the_grace_period(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    char dir[] = "/tmp/astbox-test-XXXXXX";
    assert_non_null(mkdtemp(dir));
    const char *cap = path_join(&pool, dir, "cpu.max");
    assert_int_equal(file_create(AT_FDCWD, cap, 0600, "100", 3), 0);
    SCOPED(loop_free) struct loop loop = {0};
    const struct backend backend = {.signal = ignore_signal};
    struct context context = {.loop = &loop, .sandbox = &(struct sandbox){.backend = &backend}};
    struct limits limits = *(const struct limits *)limits_module.initial;
    limits.context = &context;
    limits.groups = (struct groups){.parents.version = 2, .count = 1, .dirs[CONTROLLER_CPU] = dir};
    SCOPED_FD deadline = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    limits.deadline = deadline;
    limits.values[LIMIT_TIME] = 1;
    enforcer_start(&limits, &context);
    while (!context.outcome.is_out_of_time)
        assert_int_equal(loop_step(&loop, -1, &(struct error){0}), 0);
    assert_string_equal(cgroup_read(&pool, dir, "cpu.max"), "100");
    while (limits.time_limit.due_ns)
        assert_int_equal(loop_step(&loop, -1, &(struct error){0}), 0);
    assert_string_equal(cgroup_read(&pool, dir, "cpu.max"), "max");
    assert_int_equal(unlink(cap) | rmdir(dir), 0);
}

static void a_cap_is_its_own_only_if_the_other_is_outside_it(void **state)
{
    (void)state;
    const struct group_cap inner = {.device = 1, .inode = 2, .amount = GIB};
    const struct group_cap outer = {.device = 1, .inode = 1, .amount = GIB};
    const struct bounds deep = {.groups[CONTROLLER_MEMORY] = {2, {inner, outer}}};
    const struct bounds shallow = {.groups[CONTROLLER_MEMORY] = {1, {outer}}};
    assert_non_null(bounds_own_cap(&deep, &shallow, CONTROLLER_MEMORY));
    assert_null(bounds_own_cap(&deep, &deep, CONTROLLER_MEMORY));
    assert_null(bounds_own_cap(&shallow, &deep, CONTROLLER_MEMORY));
    assert_null(bounds_own_cap(&deep, &shallow, CONTROLLER_CPU));
}

static void only_a_machine_of_its_own_is_a_fixed_allocation(void **state)
{
    static const enum attempt_status expected[] = {
        [KERNEL_SHARED] = ATTEMPT_REACHED,
        [KERNEL_IN_USER_SPACE] = ATTEMPT_REACHED,
        [KERNEL_ON_EMULATED_CPU] = ATTEMPT_STOPPED,
        [KERNEL_ON_VIRTUAL_CPU] = ATTEMPT_STOPPED,
    };
    (void)state;
    for (size_t kind = 0; kind < COUNT(expected); kind++) {
        struct outcome outcome = {0};
        check_at(check_index("l2.allocation"))
            ->attempt(&(struct probe_context){.kernel = kind}, &outcome);
        assert_int_equal(outcome.status, expected[kind]);
    }
}

/* Every check holds but those that match BREACHED. */
static int level_with(const char *breached, bool attested)
{
    struct evidence evidence = {0};
    for (size_t i = 0; i < check_count(); i++) {
        const struct check *check = check_at(i);
        bool reached = check->aspect == ASPECT_WALL_TIME || fnmatch(breached, check->id, 0) == 0;
        evidence.witness.outcomes[i].status = ATTEMPT_REACHED;
        evidence.probe.outcomes[i].status = reached ? ATTEMPT_REACHED : ATTEMPT_STOPPED;
    }
    findings_sanitize(&evidence.probe, PROBE_MODE_LAUNCH);
    if (attested)
        evidence_attest(&evidence, "l2.wall-time", "vouched for");
    return evidence_score(&evidence).strength[LAYER_RESOURCES];
}

static void a_level_needs_the_attestation_and_never_rests_on_it(void **state)
{
    (void)state;
    assert_int_equal(level_with("", true), 3);
    assert_int_equal(level_with("l2.cpu", true), 2);
    assert_int_equal(level_with("l2.cgroup-escape", true), 2);
    assert_int_equal(level_with("l2.process-count", true), 1);
    assert_int_equal(level_with("l1.signal", true), 1);
    assert_int_equal(level_with("", false), 1);
    assert_int_equal(level_with("l2.*", true), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_figures_as_people_write_them),
        cmocka_unit_test(refuses_what_is_not_a_figure),
        cmocka_unit_test(every_figure_reads_back_as_it_is_printed),
        cmocka_unit_test(a_bad_profile_says_where_and_why),
        cmocka_unit_test(plans_what_is_asked_for_and_what_that_needs),
        cmocka_unit_test(reads_each_form_of_a_mount),
        cmocka_unit_test(systemd_keeps_the_group_of_each_kind_of_unit),
        cmocka_unit_test(the_cap_on_cpus_goes_only_after_the_grace_period),
        cmocka_unit_test(finds_a_group_on_each_kind_of_host),
        cmocka_unit_test(a_cap_is_its_own_only_if_the_other_is_outside_it),
        cmocka_unit_test(only_a_machine_of_its_own_is_a_fixed_allocation),
        cmocka_unit_test(a_level_needs_the_attestation_and_never_rests_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
