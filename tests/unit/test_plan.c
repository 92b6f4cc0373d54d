#include "tests/unit/unit.h"

#include "common/path.h"
#include "launcher/core/library.h"
#include "launcher/engine/modules.h"
#include "launcher/modules/environment/environment.h"
#include "probe/probe.h"

static const struct host laptop = {.uid = 1000, .landlock_abi = 6, .home = "/home/ada"};

static struct profile *profile_for(struct pool *pool, const char *target)
{
    struct profile *profile = profile_new(pool, modules);
    struct error err;
    assert_int_equal(profile_set_target(profile, (struct setting){target, "--target"}, &err), 0);
    return profile;
}

static int choose_levels(struct pool *pool, const struct host *host, const struct profile *profile,
                         struct context *context, struct error *err)
{
    context_init(context, pool, host, profile);
    context->plan.backend = backend_for(host);
    context->plan.best_backend = backends[0];
    return plan_levels(context, err);
}

static struct context *context_for(struct pool *pool, const struct host *host, const char *target)
{
    struct context *context = pool_alloc(pool, sizeof *context);
    struct error err = {0};
    (void)choose_levels(pool, host, profile_for(pool, target), context, &err);
    assert_string_equal(err.text, "");
    context->view =
        (struct view){.workspace = "/w", .state = "/s", .start_dir = "/w", .home = host->home};
    plan_fill_spec(context);
    return context;
}

static struct plan plan_for(struct pool *pool, const struct host *host, const char *target)
{
    return context_for(pool, host, target)->plan;
}

static void builds_what_is_named_and_what_that_needs(void **state)
{
    static const char *const cases[][2] = {
        {"L1:3/L3:3/L4:4/L5:4", "L1:3/L3:3/L4:4/L5:4"},
        {"L1:3", "L1:3"},
        {"L1:1", "L1:2"},
        {"L4:0", ""},
        {"L3:2", "L1:2/L3:3"},
        {"L1:0/L4:4", "L1:2/L3:3/L4:4"},
        {"3/0/3/0/3/-/-", "L1:3/L3:3/L5:3"},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct plan plan = plan_for(&pool, &laptop, (*one)[0]);
        struct fingerprint aim = plan_aim(&plan);
        assert_string_equal(fingerprint_format_target(&aim).text, (*one)[1]);
    }
}

static void mechanisms_follow_the_host(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct host server = laptop;
    server.is_root = true;
    server.landlock_abi = 0;
    assert_true(plan_for(&pool, &laptop, "L3:3").builds[MECHANISM_LANDLOCK]);
    assert_false(plan_for(&pool, &laptop, "L3:3").builds[MECHANISM_UNPRIVILEGED_ID]);
    assert_false(plan_for(&pool, &server, "L3:3").builds[MECHANISM_LANDLOCK]);
    assert_true(plan_for(&pool, &server, "L3:3").builds[MECHANISM_NO_SETUID]);
}

static void without_namespaces_the_best_target_is_named(void **state)
{
    static const struct {
        int landlock_abi;
        const char *best;
    } cases[] = {
        {6, "L1:3/L3:3/L4:3/L5:3"},
        {2, "L1:1/L3:1/L4:1/L5:1"},
        {0, "L1:1/L3:0/L4:1/L5:1"},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct host container = {.landlock_abi = one->landlock_abi,
                                 .why_no_namespaces = "the cause"};
        struct profile *profile = profile_for(&pool, "L1:3/L3:3/L4:4/L5:4");
        struct context context;
        struct error err;
        assert_int_equal(choose_levels(&pool, &container, profile, &context, &err), -1);
        assert_contains(err.text, "the cause");
        assert_contains(err.text, one->best);
        struct plan plan = plan_for(&pool, &container, one->best);
        assert_true(plan.builds[MECHANISM_ALLOW_LIST] && !plan.builds[MECHANISM_USER_NAMESPACE]);
    }
}

static void every_proof_is_a_check(void **state)
{
    (void)state;
    array_each(mechanism, mechanisms) {
        assert_non_null(mechanism->name);
        bool found = !mechanism->proof;
        for (size_t i = 0; !found && i < check_count(); i++)
            found = streq(check_at(i)->id, mechanism->proof);
        assert_true(found);
    }
}

static void a_plan_never_aims_below_its_target(void **state)
{
    static const int levels[] = {DASH, DASH, DASH, DASH, 0, 1, 2, 3, 3, 4};
    (void)state;
    uint64_t seed = 6;
    int planned = 0;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        SCOPED(pool_free) struct pool pool = {0};
        struct profile *profile = profile_new(&pool, modules);
        for (int layer = 0; layer < LAYER_COUNT; layer++)
            profile->target.strength[layer] = random_of(&seed, levels);
        profile->exact = random_below(&seed, 4) == 0;
        struct context context;
        struct error err;
        if (choose_levels(&pool, &laptop, profile, &context, &err) < 0)
            continue;
        planned++;
        struct plan plan = context.plan;
        struct fingerprint aim = plan_aim(&plan);
        assert_true(fingerprint_meets(&aim, &profile->target, profile->exact));
        for (int layer = 0; layer < LAYER_COUNT; layer++) {
            if (plan.offers[layer] && aim.strength[layer] != profile->target.strength[layer])
                assert_non_null(plan.reasons[layer]);
        }
    }
    assert_true(planned > PROPERTY_ROUNDS / 20);
}

static void a_default_level_is_kept_or_its_lowering_is_said(void **state)
{
    static const int levels[] = {DASH, DASH, DASH, 0, 0, 1, 2, 3};
    static const struct host hosts[] = {
        {.landlock_abi = 6},
        {.landlock_abi = 6, .why_no_namespaces = "no"},
        {.landlock_abi = 2, .why_no_namespaces = "no"},
        {.landlock_abi = 0, .why_no_namespaces = "no"},
    };
    (void)state;
    uint64_t seed = 14;
    size_t lowered_in_all = 0;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        SCOPED(pool_free) struct pool pool = {0};
        const struct host *host = &hosts[round % COUNT(hosts)];
        struct profile *profile = profile_new(&pool, modules);
        struct error err;
        assert_int_equal(library_default_levels(&pool, &profile->defaults, &err), 0);
        struct fingerprint named = fingerprint_blank();
        for (int layer = 0; layer < LAYER_COUNT; layer++)
            named.strength[layer] = layer == LAYER_RESOURCES ? DASH : random_of(&seed, levels);
        struct setting target = {pool_copy(&pool, fingerprint_format(&named).text), "--target"};
        assert_int_equal(profile_set_target(profile, target, &err), 0);

        struct context context;
        if (choose_levels(&pool, host, profile, &context, &err) < 0) {
            const char *advice = strstr(err.text, PLAN_BEST_TARGET);
            assert_non_null(advice);
            target.value = pool_copy(&pool, advice + strlen(PLAN_BEST_TARGET));
            assert_int_equal(profile_set_target(profile, target, &err), 0);
            assert_int_equal(choose_levels(&pool, host, profile, &context, &err), 0);
        }
        struct plan plan = context.plan;
        struct fingerprint aim = plan_aim(&plan);
        assert_true(fingerprint_meets(&aim, &plan.target, false));
        assert_true(fingerprint_meets(&plan.target, &profile->target, true));
        size_t lowered = 0;
        for (int layer = 0; layer < LAYER_COUNT; layer++)
            lowered += plan.target.strength[layer] < profile->defaults.strength[layer];
        assert_int_equal(plan.lowered.count, lowered);
        lowered_in_all += lowered;
    }
    assert_true(lowered_in_all > 0);
}

static const char *random_path(struct pool *pool, uint64_t *seed)
{
    static const char *const names[] = {"a", "a-b", "b"};
    const char *path = "/w";
    for (unsigned depth = 1 + random_below(seed, 3); depth > 0; depth--)
        path = path_join(pool, path, random_of(seed, names));
    return path;
}

/* Whatever else is in the workspace, a masked path does not show the host, a guarded one cannot
 * be written, and no directory above either can be renamed. */
static void masks_and_guards_hold_in_any_layout(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for (int round = 0; round < PROPERTY_ROUNDS / 10; round++) {
        SCOPED(pool_free) struct pool pool = {0};
        struct context *context = context_for(&pool, &laptop, "L5:4");
        struct view *view = &context->view;
        const struct spec *spec = &context->spec;
        list_add(&pool, view->binds, (struct bind){"/w", BIND_WORKSPACE, .writable = true});
        for (int i = 0; i < 3; i++) {
            list_add(&pool, view->binds,
                     (struct bind){random_path(&pool, &seed), BIND_GRANT, .writable = false});
            list_add(&pool, view->masks,
                     (struct mask){random_path(&pool, &seed), MASK_SECRET, .content = ""});
            list_add(&pool, view->guards,
                     {random_path(&pool, &seed), .why = "test", .status.st_mode = S_IFDIR});
        }
        view_lay_out(context);

        list_each(mask, view->masks)
            assert_int_equal(spec_mount_at(spec, mask->path)->kind, MOUNT_MASK);
        list_each(guard, view->guards)
            assert_false(spec_mount_at(spec, guard->path)->writable);
        list_each(mount, spec->mounts) {
            const char *parent = path_parent(&pool, mount->path);
            if (starts_with(parent, "/w/") && spec_mount_at(spec, parent)->writable)
                assert_true(strings_contain(&spec->pins, parent));
        }
    }
}

static void the_environment_follows_the_level(void **state)
{
    static const char *const inherited[] = {"PATH=/bin", "EDITOR=ed", "API_KEY=k",
                                            "TMPDIR=/x", "odd",       NULL};
    static const char *const cases[][2] = {
        {"L1:3", "PATH=/bin EDITOR=ed API_KEY=k TMPDIR=/x PWD=/w "},
        {"L3:3", "PATH=/bin EDITOR=ed API_KEY=k PWD=/w HOME=/home/ada "},
        {"L5:3", "PATH=/bin EDITOR=ed PWD=/w HOME=/home/ada "},
        {"L5:4", "PATH=/bin PWD=/w HOME=/home/ada "},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct context *context = context_for(&pool, &laptop, (*one)[0]);
        char **own = environ;
        environ = (char **)inherited;
        int adjusted = environment_module.adjust(NULL, context, &(struct error){0});
        environ = own;
        assert_int_equal(adjusted, 0);
        const char *all = "";
        list_each(entry, context->spec.environment)
            all = pool_format(&pool, "%s%s ", all, *entry);
        assert_string_equal(all, (*one)[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builds_what_is_named_and_what_that_needs),
        cmocka_unit_test(mechanisms_follow_the_host),
        cmocka_unit_test(without_namespaces_the_best_target_is_named),
        cmocka_unit_test(every_proof_is_a_check),
        cmocka_unit_test(a_plan_never_aims_below_its_target),
        cmocka_unit_test(a_default_level_is_kept_or_its_lowering_is_said),
        cmocka_unit_test(masks_and_guards_hold_in_any_layout),
        cmocka_unit_test(the_environment_follows_the_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
