#include "tests/unit/unit.h"

#include "common/buf.h"
#include "launcher/engine/modules.h"
#include "launcher/modules/filesystem/filesystem.h"
#include "launcher/modules/filesystem/parts.h"

static const struct filesystem *paths_of(const struct profile *profile)
{
    return profile_module(profile, &filesystem_module);
}

static const char example[] = "version: 1\n"
                              "target: L1:3/L3:3\n"
                              "exact: yes\n"
                              "filesystem:\n"
                              "  read: [~/datasets, ~]\n"
                              "  write: cache\n"
                              "  hide:\n"
                              "env:\n"
                              "  pass: [CI]\n"
                              "  set: {A: \"1\", EMPTY: }\n";

static int apply(struct pool *pool, struct profile *profile, const char *text, size_t length,
                 struct error *err)
{
    struct node document;
    if (document_parse(pool, "p.yaml", text, length, &document, err) < 0)
        return -1;
    return profile_apply(pool, &(struct host){.home = "/home/ada"}, profile, &document, "/", err);
}

static void reads_every_key(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct profile *profile = profile_new(&pool, modules);
    struct error err;
    assert_int_equal(apply(&pool, profile, example, strlen(example), &err), 0);
    assert_string_equal(fingerprint_format_target(&profile->target).text, "L1:3/L3:3");
    assert_true(profile->exact);
    assert_int_equal(paths_of(profile)->read.count, 2);
    assert_string_equal(paths_of(profile)->read.items[1].value, "~");
    assert_string_equal(paths_of(profile)->write.items[0].origin, "p.yaml:6");
    assert_int_equal(paths_of(profile)->hide.count, 0);
    assert_string_equal(profile->variables.items[1].value, "A=1");
    assert_string_equal(profile->variables.items[2].value, "EMPTY=");
}

static void a_later_document_adds_to_lists_and_overrides_by_layer(void **state)
{
    static const char child[] =
        "\xef\xbb\xbf{\r\n\t\"target\": \"L1:2/L4:4\", \"filesystem\": {\"read\": [\"x\"]}}";
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct profile *profile = profile_new(&pool, modules);
    struct error err;
    assert_int_equal(apply(&pool, profile, example, strlen(example), &err), 0);
    assert_int_equal(apply(&pool, profile, child, strlen(child), &err), 0);
    assert_string_equal(fingerprint_format_target(&profile->target).text, "L1:2/L3:3/L4:4");
    assert_int_equal(paths_of(profile)->read.count, 3);
}

static void errors_give_the_line_and_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"\nTarget: L1:3", "p.yaml:2: unknown key 'Target'; the nearest valid key is 'target'"},
        {"env:\n  set:\n    A: 1\n    A: 2", "p.yaml:4: repeated key 'A', first given at p.yaml:3"},
        {"- a", "p.yaml:1: expected a mapping"},
        {"target: [L1:3]", "p.yaml:1: expected a single value for target, found a list"},
        {"filesystem:\n  read:\n    - [a, b]", "p.yaml:3: expected a single value for read"},
        {"filesystem: {read: {optional: true}}", "p.yaml:1: a grant needs 'path'"},
        {"exact: maybe", "p.yaml:1: exact must be true or false"},
        {"env: {pass: [A=1]}", "p.yaml:1: 'pass' takes names"},
        {"env: {set: {a b: 1}}", "p.yaml:1: 'a b' is not the name of a variable"},
        {"target: \"a\\0b\"", "p.yaml:1: a value holds a NUL"},
        {"[a]: b", "p.yaml:1: a key must be plain text"},
        {"exact: no\n---\nexact: yes", "p.yaml:2: a second document"},
        {"env: {pass: [A\n", "that starts on line 1"},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct profile *profile = profile_new(&pool, modules);
        struct error err;
        assert_int_equal(apply(&pool, profile, (*one)[0], strlen((*one)[0]), &err), -1);
        assert_contains(err.text, (*one)[1]);
    }
}

static void nesting_stops_at_its_limit(void **state)
{
    (void)state;
    for (int depth = DOCUMENT_MAX_DEPTH; depth <= DOCUMENT_MAX_DEPTH + 1; depth++) {
        SCOPED(pool_free) struct pool pool = {0};
        SCOPED(buf_free) struct buf text = {0};
        for (int i = 0; i < 2 * depth; i++)
            buf_add_char(&text, i < depth ? '[' : ']');
        struct node document;
        struct error err;
        assert_int_equal(document_parse(&pool, "p.yaml", text.data, text.length, &document, &err),
                         depth > DOCUMENT_MAX_DEPTH ? -1 : 0);
    }
}

static void any_damage_is_accepted_or_located(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        char text[sizeof example];
        memcpy(text, example, sizeof text);
        for (unsigned edits = 1 + random_below(&seed, 4); edits > 0; edits--)
            text[random_below(&seed, sizeof text)] =
                random_of(&seed, " \n\t:-[]{}*&!|>'\"#,a1\xff");
        SCOPED(pool_free) struct pool pool = {0};
        struct profile *profile = profile_new(&pool, modules);
        struct error err;
        if (apply(&pool, profile, text, sizeof text - 1, &err) < 0)
            assert_true(starts_with(err.text, "p.yaml:") && strchr("123456789", err.text[7]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_key),
        cmocka_unit_test(a_later_document_adds_to_lists_and_overrides_by_layer),
        cmocka_unit_test(errors_give_the_line_and_the_cause),
        cmocka_unit_test(nesting_stops_at_its_limit),
        cmocka_unit_test(any_damage_is_accepted_or_located),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
