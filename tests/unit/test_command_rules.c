#include "common/text.h"
#include "launcher/modules/rules/commands.h"
#include "programs/calls/match.h"
#include "tests/unit/unit.h"

static void commands_are_matched_by_name_and_arguments(void **state)
{
    (void)state;
    static const struct {
        const char *rule, *program, *command;
        bool matches;
    } cases[] = {
        {"rm", "/bin/rm", "rm x", true},
        {"rm", "/bin/rm", "other x", true},
        {"rm", "/bin/rm", "", true},
        {"rm", "/bin/busybox", "/bin/rm x", true},
        {"rm", "/bin/rmdir", "rmdir x", false},
        {"/bin/rm", "/opt/rm", "rm", false},
        {"mkfs.*", "/sbin/mkfs.ext4", "mkfs.ext4 x", true},
        {"git push", "/bin/git", "git push origin", true},
        {"git push", "/bin/git", "git -C app --no-pager push", true},
        {"git push", "/bin/git", "git stash push", false},
        {"git push", "/bin/git", "git --git-dir=x stash push", false},
        {"git push", "/bin/git", "git commit -m push", false},
        {"git push", "/bin/git", "", false},
        {"git push --force*", "/bin/git", "git push origin --force-with-lease", true},
        {"git push --force*", "/bin/git", "git push origin", false},
        {"rm -*r*", "/bin/rm", "rm a b -fr", true},
    };
    SCOPED(pool_free) struct pool pool = {0};
    array_each(row, cases) {
        struct command_rule rule = command_rule_make(&pool, false, "test", row->rule);
        strings words = text_split(&pool, row->command, " ");
        const char *const *arguments = words.count ? words.items : (const char *[]){NULL};
        if (command_matches(&rule.words, row->program, arguments) != row->matches)
            assert_string_equal(row->rule, pool_format(&pool, "wrong for '%s'", row->command));
    }
}

static void rules_that_could_not_match_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"- deny: {command: }", "is empty"},
        {"- deny: {command: [' ']}", "is empty"},
        {"- deny: {command: curl | sh}", "no shell syntax"},
        {"- deny: {command: ./deploy}", "full path"},
        {"- deny: {command: git, args: push}", "no other key"},
        {"- dney: {command: git}", "deny"},
    };
    SCOPED(pool_free) struct pool pool = {0};
    array_each(row, cases) {
        struct node section;
        struct error err;
        const char *text = (*row)[0];
        assert_int_equal(document_parse(&pool, "p", text, strlen(text), &section, &err), 0);
        assert_int_equal(command_rules_read(&pool, &section, &(command_rules){0}, &err), -1);
        assert_contains(err.text, (*row)[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_are_matched_by_name_and_arguments),
        cmocka_unit_test(rules_that_could_not_match_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
