/* Reading the profile's sections, and planning from them. */
#include "tests/unit/egress_support.h"

#define ROUTE "credentials:\n- name: r\n  upstream: https://a.example\n  from: env:K\n"

static void bad_input_names_the_line_and_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"network:\n  alow: [a]", "p.yaml:2: unknown key 'alow'; the nearest valid key is 'allow'"},
        {"network:\n  allow:\n  - https://a.example", "p.yaml:3: 'https://a.example' is a URL"},
        {"network: {allow: ['::1']}", "no IPv6"},
        {"network: {resolve: {a: b}}", "p.yaml:1: 'b' is not ADDRESS"},
        {"credentials: [antropic]",
         "the presets are anthropic, gemini, github, huggingface, openai"},
        {"credentials: [{name: r, from: 'env:K'}]", "needs 'upstream'"},
        {"credentials: [{upstream: 'ftp://a'}]", "must start with https://"},
        {"credentials: [{upstream: 'https://me:pw@a'}]", "no user"},
        {"credentials: [{from: 'command:[no-such-program]'}]", "no program 'no-such-program'"},
        {"credentials: [{from: 'command:[a'}]", "p.yaml:1"},
        {"credentials: [{from: {command: []}}]", "expected command:"},
        {"credentials: [{from: sk-pasted}]", "'from' must be env:NAME"},
        {ROUTE "  header: 'X: none'", "p.yaml:5: header must be"},
        {ROUTE "  header: \"X: {}\\r\\nY: z\"", "one line"},
        {ROUTE "  header: 'Host: {}'", "cannot carry a credential"},
        {ROUTE "  client: codex", "beside a 'preset'"},
        {"credentials: [{preset: openai, client: vim}]", "must be claude-code, codex"},
        {ROUTE "  env: A=B", "not the name of a variable"},
        {ROUTE "  endpoints: []", "expected 1 to"},
        {"actions: [{allow: {path: /a}}]", "needs a 'host'"},
        {"actions: [{allow: {host: a}, deny: {host: a}}]", "either 'allow' or 'deny'"},
        {"actions: [{allow: {host: a, method: []}}]", "'method' is empty"},
        {"actions: [{deny: {host: a, method: delete}}]", "in capitals"},
        {"actions: [{deny: {host: a, path: '/a?b'}}]", "no query"},
        {"actions: [{deny: {host: a, update: main}}]", "refs/heads/**"},
    };
    array_each(each, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct error err = {0};
        assert_int_equal(read_yaml(&pool, &(struct egress_config){0}, (*each)[0], &err), -1);
        assert_int_equal(err.kind, ERROR_INPUT);
        assert_mentions(err.text, (*each)[1]);
        assert_null(strstr(err.text, "sk-pasted"));
    }
}

static void a_profile_overrides_the_one_it_extends(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct error err;
    struct egress_config config = config_of(
        &pool, "{credentials: [github], network: {allow: a}, actions: [allow: {host: a}]}");
    const char *child = "{credentials: [{preset: github, from: 'file:~/key'}],"
                        " network: {allow: [a, 'b:22']}, actions: [deny: {host: a}]}";
    assert_int_equal(read_yaml(&pool, &config, child, &err), 0);
    assert_int_equal(config_add_credential(&pool, &config, "github", &err), 0);
    assert_int_equal(config.routes.count, 2);
    list_each(route, config.routes)
        assert_string_equal(route->from.words.items[0], "/home/me/key");
    assert_int_equal(config.allowed.count, 3);
    assert_true(config.rules.count == 2 && !config.rules.items[0].allow);
}

static int plan_at(struct pool *pool, const char *yaml, int level, struct egress_plan *plan,
                   struct error *err)
{
    static const char *const environment[] = {"NODE_EXTRA_CA_CERTS=/corp.pem",
                                              "CURL_CA_BUNDLE=here.pem", NULL};
    const struct egress_request request = {level, environment, "/system.pem", "/run",
                                           .canary_secret = "canary"};
    struct egress_config config = config_of(pool, yaml);
    return egress_plan(pool, &config, &request, plan, err);
}

static void a_route_is_planned(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct egress_plan plan;
    struct error err;
    const char *yaml = "credentials:\n- openai\n"
                       "- {name: a, upstream: 'http://a:81', from: 'file:key', ca_file: ca.pem}\n"
                       "- {name: b, upstream: 'http://a:82', from: 'command:[./get, script]'}";
    assert_int_equal(plan_at(&pool, yaml, 4, &plan, &err), 0);
    assert_true(strings_contain(&plan.variables, "OPENAI_API_KEY=astbox-placeholder-openai"));
    assert_true(strings_contain(&plan.variables, "OPENAI_BASE_URL=http://127.0.0.1:61001/v1"));
    assert_true(strings_contain(&plan.variables, "SSL_CERT_FILE=/run/ca-bundle.pem"));
    assert_true(strings_contain(&plan.withheld, "OPENAI_API_KEY"));
    assert_string_equal(plan.hosts, "127.77.0.1 api.openai.com\n127.77.0.2 a\n");
    assert_null(plan.resolv_conf);
    assert_true(strings_contain(&plan.secret_paths, "/profiles/key"));
    static const char *const trusted[] = {"/profiles/ca.pem", "/profiles/./get", "/profiles/script",
                                          "/system.pem", "/corp.pem"};
    assert_int_equal(plan.trusted_paths.count, COUNT(trusted));
    array_each(path, trusted)
        assert_true(strings_contain(&plan.trusted_paths, *path));
    assert_int_equal(plan.exits.count, 3); /* the canary is not one */
    assert_string_equal(plan.exits.items[0].to, "https://api.openai.com:443/v1");
    assert_true(plan.exits.items[0].ruled && !plan.exits.items[1].ruled);
}

static void nothing_is_started_for_nothing(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct egress_plan plan;
    struct error err;
    for (int level = 0; level <= 4; level++) {
        assert_int_equal(plan_at(&pool, "", level, &plan, &err), 0);
        assert_int_equal(plan.needed, level != 0 && level != 4);
        assert_true(plan.exits.count == 0 && !plan.ca_path);
    }
}

static void what_a_level_cannot_do_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *yaml;
        int level;
        const char *complaint;
    } cases[] = {
        {"network: {allow: a}", 4, "L4:4 has no network"},
        {"network: {allow: a}", 0, "would limit nothing"},
        {"actions: [deny: {host: a}]", 0, "cannot be enforced"},
        {ROUTE, 0, "give it a 'url_env'"},
        {ROUTE "  env: OPENAI_API_KEY\n- openai", 4, "OPENAI_API_KEY would be set twice"},
    };
    array_each(each, cases) {
        SCOPED(pool_free) struct pool pool = {0};
        struct egress_plan plan;
        struct error err;
        assert_int_equal(plan_at(&pool, each->yaml, each->level, &plan, &err), -1);
        assert_mentions(err.text, each->complaint);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_input_names_the_line_and_the_cause),
        cmocka_unit_test(a_profile_overrides_the_one_it_extends),
        cmocka_unit_test(a_route_is_planned),
        cmocka_unit_test(nothing_is_started_for_nothing),
        cmocka_unit_test(what_a_level_cannot_do_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
