#include "tests/unit/unit.h"

#include "programs/git/targets.h"

static const char *listing(struct pool *pool, const git_settings *settings)
{
    const char *text = "";
    list_each(setting, *settings)
        text = pool_format(pool, "%s%s%s%s|", text, setting->key, setting->value ? "=" : "",
                           setting->value ? setting->value : "");
    return text;
}

/* The expected listings are what `git config --list` gives. */
static void reads_what_git_reads(void **state)
{
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf[Core]\r\n\tFileMode = true\r\n", "core.filemode=true|"},
        {"[core] bare [x]", NULL},
        {"[core]fsmonitor=x", "core.fsmonitor=x|"},
        {"[a \"B.\\\"c\"]\nflag\n[a.B]\nk =", "a.B.\"c.flag|a.b.k=|"},
        {"[a]\nk = one  two ; comment\nq = \" #\\t\"x\\\n y", "a.k=one  two|a.q= #\tx y|"},
        {"[a]\nk = v # \\\nhidden = x", "a.k=v|a.hidden=x|"},
        {"[a]\nk = \"open", NULL},
        {"[a]\nk = \\q", NULL},
        {"[a \"b\" ]", NULL},
    };
    (void)state;
    array_each(one, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        git_settings settings = {0};
        assert_int_equal(git_config_parse(&pool, (*one)[0], strlen((*one)[0]), &settings),
                         (*one)[1] != NULL);
        if ((*one)[1])
            assert_string_equal(listing(&pool, &settings), (*one)[1]);
    }
}

static void a_nul_cannot_hide_the_rest(void **state)
{
    static const char text[] = "[user]\nname = x\0\n[core]\npager = y\n";
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    assert_false(git_config_parse(&pool, text, sizeof text - 1, &(git_settings){0}));
}

static void what_is_written_reads_back(void **state)
{
    static const char alphabet[] = {'a', 'Z', ' ', '\t', '"', '\\', '#',
                                    ';', '[', ']', '=',  '.', '\n'};
    (void)state;
    uint64_t seed = 8;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        SCOPED(pool_free) struct pool pool = {0};
        char subsection[6] = "";
        char value[10] = "";
        for (size_t i = 0; i < sizeof subsection - 1; i++)
            subsection[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        for (size_t i = 0; i < sizeof value - 1; i++)
            value[i] = random_of(&seed, alphabet);
        struct git_setting setting = {pool_format(&pool, "a.%s.b", subsection), value};
        SCOPED(buf_free) struct buf text = {0};
        git_config_write(&text, &setting);
        git_settings settings = {0};
        assert_true(git_config_parse(&pool, text.data, text.length, &settings));
        assert_string_equal(listing(&pool, &settings),
                            pool_format(&pool, "%s=%s|", setting.key, value));
    }
}

static void tells_inert_from_dangerous_and_secret(void **state)
{
    static const struct {
        struct git_setting setting;
        bool inert;
        bool secret;
    } cases[] = {
        {{"remote.origin.url", "ssh://git@git.example.com/r"}, true, false},
        {{"remote.origin.url", "https://u:p@git.example.com/r"}, true, true},
        {{"remote.origin.url", "ext::sh"}, false, false},
        {{"remote.origin.uploadpack", "x"}, false, false},
        {{"submodule.a.update", "!x"}, false, false},
        {{"submodule.a.update", "rebase"}, true, false},
        {{"extensions.refstorage", "reftable"}, true, false},
        {{"extensions.refstorage", "files:///other/.git"}, false, false},
        {{"remote.origin.url", "helper://x"}, false, false},
        {{"remote.origin.url", "`x`:r"}, false, false},
        {{"remote.helper::x.fetch", "refs/a"}, false, false},
        {{"branch.main.remote", "helper::x"}, false, false},
        {{"branch.main.description", "std::map"}, true, false},
        {{"include.path", "x"}, false, false},
        {{"something.new", NULL}, false, false},
        {{"http.extraheader", "Authorization: x"}, false, true},
    };
    (void)state;
    array_each(one, cases) {
        assert_int_equal(git_setting_is_inert(&one->setting), one->inert);
        assert_int_equal(git_setting_is_secret(&one->setting), one->secret);
    }
}

/* P is a program, S a script, A an argument, H hooks and D a directory. */
static void finds_what_a_setting_runs(void **state)
{
    static const struct {
        struct git_setting setting;
        const char *targets;
    } cases[] = {
        {{"hook.a.command", "'my tools/check' \"a b\" c\\ d"}, "P my tools/check|A a b|A c d|"},
        {{"core.pager", "A=1 env ./a 2>&1 >log | ./b <in"}, "A A=1|P env|P ./a|P ./b|A in|"},
        {{"core.editor", "sh -ec 'x && ./y'"}, "P sh|A -ec|P x|P ./y|"},
        {{"core.editor", "python3 -u edit.py z"}, "P python3|A -u|S edit.py|A z|"},
        {{"core.editor", "\"$HOME\"/e --rc=a/b"}, "P ~/e|A --rc=a/b|A a/b|"},
        {{"core.editor", "\"$(git rev-parse)/e\" `./f`"}, "P ./e|P git|A rev-parse|P ./f|"},
        {{"core.fsmonitor", "%(prefix)/watch"}, "P %(prefix)/watch|"},
        {{"alias.a", "!f() { if ! ./t; then cat data; fi; }; f"},
         "P f|P {|P if|P !|P ./t|P then|P cat|P fi|P }|P f|"},
        {{"alias.a", "log ./file"}, ""},
        {{"credential.helper", "mine"}, "P git-credential-mine|"},
        {{"difftool.a.path", "my tools/it's"}, "P my tools/it's|"},
        {{"core.hookspath", ":(optional)h"}, "H :(optional)h|H h|"},
        {{"init.templatedir", "t"}, "D t|"},
        {{"core.editor", "'./open $(a ${b `c \\"}, "P ./open $(a ${b `c \\|"},
        {{"core.editor", "./open \"$(a ${b"}, "P ./open|P a|"},
        {{"user.name", "./x"}, ""},
    };
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    array_each(one, cases) {
        git_targets targets = git_setting_targets(&pool, &one->setting);
        const char *text = "";
        list_each(target, targets)
            text = pool_format(&pool, "%s%c %s|", text, "PSAHD"[target->kind], target -> path);
        assert_string_equal(text, one->targets);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_git_reads),
        cmocka_unit_test(a_nul_cannot_hide_the_rest),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(tells_inert_from_dangerous_and_secret),
        cmocka_unit_test(finds_what_a_setting_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
