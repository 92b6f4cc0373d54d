#include "common/protected.h"
#include "tests/unit/unit.h"

static void planted_paths_are_known_at_any_depth_and_in_any_case(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {".github/workflows", "CI"},
        {".github/workflows/deep/ci.yml", "CI"},
        {"app/.GitHub/Workflows/ci.yml", "CI"},
        {"azure-pipelines.yaml", "CI"},
        {".vscode/tasks.json", "editor"},
        {".vscode/node_modules/x", "editor"},
        {"a/b/team.code-workspace", "editor"},
        {".claude/settings.json", "agent"},
        {"claude.md", "agent"},
        {"sub/.envrc", "shell"},
        {"Node_Modules/.envrc", "shell"},
        {".husky/pre-commit", "git"},
    };
    array_each(row, cases) {
        assert_non_null(protected_reason((*row)[0]));
        assert_contains(protected_reason((*row)[0]), (*row)[1]);
    }
}

static void ordinary_paths_are_not(void **state)
{
    (void)state;
    static const char *const paths[] = {
        "",
        "a",
        "Makefile",
        ".github",
        ".github/CODEOWNERS",
        ".github/x/workflows",
        "workflows/ci.yml",
        ".vscodeignore",
        "my.bashrc",
        "node_modules/left-pad/.github/workflows/ci.yml",
    };
    array_each(path, paths)
        assert_null(protected_reason(*path));
}

static void a_link_cannot_stand_in_for_the_dir_above(void **state)
{
    (void)state;
    assert_non_null(protected_link_reason("sub/.github"));
    assert_non_null(protected_link_reason(".vscode"));
    assert_null(protected_link_reason(".github/CODEOWNERS"));
    assert_null(protected_link_reason("docs"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planted_paths_are_known_at_any_depth_and_in_any_case),
        cmocka_unit_test(ordinary_paths_are_not),
        cmocka_unit_test(a_link_cannot_stand_in_for_the_dir_above),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
