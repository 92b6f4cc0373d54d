/* Address rules and the resolver, as pure functions: nothing here sends a packet. */
#include <arpa/nameser.h>

#include "launcher/modules/egress/upstream_proxy.h"
#include "programs/proxy/resolver.h"
#include "tests/unit/egress_support.h"

static bool is_public(const char *text)
{
    union socket_address address;
    assert_true(address_parse(text, 1, &address));
    return address_is_public(&address);
}

static void only_global_addresses_are_public(void **state)
{
    (void)state;
    static const char *const special[] = {
        "0.0.0.0",
        "10.1.2.3",
        "100.100.100.200",
        "127.9.9.9",
        "169.254.169.254",
        "172.31.255.255",
        "192.168.0.1",
        "198.19.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "::127.0.0.1",
        "::ffff:10.0.0.1",
        "64:ff9b::a9fe:a9fe",
        "2002:7f00:1::",
        "2001::1",
        "fd00:ec2::254",
        "fe80::1",
        "ff02::1",
        "[::1]:80",
        "10.0.0.1:80",
    };
    static const char *const global[] = {
        "9.255.255.255", "11.0.0.0",        "100.63.255.255", "100.128.0.0",     "172.15.255.255",
        "172.32.0.0",    "223.255.255.255", "2600::1",        "::ffff:11.0.0.0", "64:ff9b::b00:0",
    };
    array_each(text, special)
        assert_false(is_public(*text));
    array_each(text, global)
        assert_true(is_public(*text));
}

static void destinations_are_read_strictly(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    static const char *const bad[] = {
        "",           "*",         "*.",   "a.*.b",  "a..b",       "a b",    "a:0",
        "a:65536",    "a:",        "a:+1", ":80",    "2130706433", "0x7f.1", "127.1",
        "0177.0.0.1", "1.2.3.0x4", "::1",  "a\r\nb", "*.1.2.3.4",  "me@a",
    };
    struct destination read;
    array_each(text, bad)
        assert_false(destination_parse(&pool, *text, &read));
    assert_true(destination_parse(&pool, "*.Example.ORG.:5432", &read));
    assert_true(destination_matches(read, (struct destination){"a.b.example.org", 5432}));
    assert_false(destination_matches(read, (struct destination){"a.example.org", 5433}));
    assert_false(destination_matches(read, (struct destination){"example.org", 5432}));
    assert_false(destination_matches(read, (struct destination){"badexample.org", 5432}));
}

static void the_closest_pin_wins_and_then_the_latest(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct error err;
    struct egress_config config =
        config_of(&pool, "network: {resolve: {a.b.c: '::1', '*.b.c': '::2', '*.c': '::3'}}");
    assert_string_equal(policy_pin(&config, "a.b.c")->address, "::1");
    assert_string_equal(policy_pin(&config, "x.b.c")->address, "::2");
    assert_null(policy_pin(&config, "c"));
    assert_int_equal(config_add_resolve(&pool, &config, "a.b.c=::4", &err), 0);
    assert_string_equal(policy_pin(&config, "a.b.c")->address, "::4");
}

static void no_proxy_is_honoured(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct upstream_proxies proxies;
    struct error err;
    const char *environment[] = {"HTTPS_PROXY=gate:3128", "no_proxy=.corp, a.example:22,10.0.0.0/8",
                                 NULL};
    static const struct destination direct[] = {
        {"corp", 443},     {"x.corp", 443},    {"a.example", 22},
        {"10.9.9.9", 443}, {"localhost", 443}, {"b.example", 80},
    };
    static const struct destination proxied[] = {
        {"xcorp", 443}, {"a.example", 443}, {"11.0.0.1", 22}};
    assert_int_equal(upstream_proxies_read(&pool, environment, &proxies, &err), 0);
    array_each(to, direct)
        assert_int_equal(upstream_proxy_for(&proxies, *to), UPSTREAM_PROXY_NONE);
    array_each(to, proxied)
        assert_int_equal(proxies.items[upstream_proxy_for(&proxies, *to)].at.port, 3128);

    environment[0] = "https_proxy=socks5://me:hunter2@gate";
    assert_int_equal(upstream_proxies_read(&pool, environment, &proxies, &err), -1);
    assert_null(strstr(err.text, "hunter2"));
}

struct answer {
    int code;
    uint32_t address;
    char denied[HOST_SIZE];
};

/* LABELS is a name as DNS spells it. */
static struct answer ask(struct resolver *resolver, const char *labels, uint8_t type)
{
    uint8_t message[DNS_MESSAGE_BYTES] = {[2] = 1, [5] = 1};
    size_t length = NS_HFIXEDSZ + strlen(labels) + 1 + NS_QFIXEDSZ;
    memcpy(message + NS_HFIXEDSZ, labels, strlen(labels) + 1);
    message[length - 3] = type;
    message[length - 1] = ns_c_in;
    struct answer answer = {0};
    length = resolver_answer(resolver, message, length, answer.denied);
    answer.code = message[3] & 0x0f;
    for (size_t i = length - NS_INADDRSZ; message[7] == 1 && i < length; i++)
        answer.address = answer.address << 8 | message[i];
    return answer;
}

static void the_resolver_answers_only_for_allowed_names(void **state)
{
    (void)state;
    const char *names[] = {"*.z", "y.z"};
    struct policy policy = {.names = {names, COUNT(names)}};
    struct resolver resolver = {.policy = &policy};
    char host[HOST_SIZE];
    assert_int_equal(ask(&resolver, "\1Y\1z", ns_t_a).address, block_address(1) + 1);
    assert_int_equal(ask(&resolver, "\1y\1z", ns_t_aaaa).code, ns_r_noerror);
    assert_int_equal(ask(&resolver, "\1y\1z", ns_t_txt).address, 0);
    assert_int_equal(ask(&resolver, "\3y.z", ns_t_a).code, ns_r_nxdomain);
    struct answer refused = ask(&resolver, "\1z", ns_t_a);
    assert_string_equal(refused.denied, "z");

    /* The one wildcard has every block but the other name's and the sandbox's own. */
    const unsigned capacity = (MAX_NAMES - 1) * NAMES_PER_BLOCK - 1;
    for (unsigned i = 0; i < capacity; i++) {
        SCOPED(pool_free) struct pool pool = {0};
        uint32_t address = ask(&resolver, pool_format(&pool, "\7n%06u\1z", i), ns_t_a).address;
        assert_in_range(address, NAMES_BASE + 1, block_address(MAX_NAMES) - 1);
        resolver_name(&resolver, address, host);
        assert_string_equal(host, pool_format(&pool, "n%06u.z", i));
    }
    assert_int_equal(ask(&resolver, "\7n000000\1z", ns_t_a).address, block_address(0) + 1);
    assert_int_equal(resolver.limit_reached, 0);
    assert_int_equal(ask(&resolver, "\4more\1z", ns_t_a).code, ns_r_servfail);
    assert_int_equal(resolver.limit_reached, capacity);
    resolver_name(&resolver, block_address(1) + 2, host);
    assert_string_equal(host, "198.18.2.2");
    pool_free(&resolver.pool);
}

static void the_resolver_speaks_edns(void **state)
{
    (void)state;
    enum {
        OPT_AT = NS_HFIXEDSZ + 3 + NS_QFIXEDSZ,
        RECORD_BYTES = 16
    };
    static const char query[] = "id\1\0\0\1\0\0\0\0\0\1"
                                "\1z\0\0\xff\0\1"                         /* any record of z */
                                "\0\0\x29\x10\0\0\0\xff\xff\0\4\0\x63\0"; /* and its NUL */
    const char *names[] = {"z"};
    struct policy policy = {.names = {names, COUNT(names)}};
    struct resolver resolver = {.policy = &policy};
    uint8_t message[DNS_MESSAGE_BYTES];
    char denied[HOST_SIZE];

    /* Unknown flags and options are not echoed. */
    memcpy(message, query, sizeof query);
    assert_int_equal(resolver_answer(&resolver, message, sizeof query, denied),
                     OPT_AT + RECORD_BYTES + 11);
    assert_memory_equal(message + 3, "\x80\0\1\0\1\0\0\0\1", 9);
    assert_memory_equal(message + OPT_AT + RECORD_BYTES, "\0\0\x29\2\0\0\0\x80\0\0\0", 11);

    memcpy(message, query, sizeof query);
    message[OPT_AT + 6] = 1; /* a later version gets BADVERS */
    assert_int_equal(resolver_answer(&resolver, message, sizeof query, denied), OPT_AT + 11);
    assert_memory_equal(message + OPT_AT + 5, "\1\0", 2);

    memcpy(message, query, sizeof query);
    message[NS_HFIXEDSZ - 1] = 2;
    assert_int_equal(resolver_answer(&resolver, message, sizeof query, denied), OPT_AT);
    assert_int_equal(message[3] & 0x0f, ns_r_formerr);

    static const char blocked[] = "\0\x31\0\x0f\0\x2d\0\x0f"
                                  "the astbox sandbox does not allow this host";
    memcpy(message, query, sizeof query);
    message[NS_HFIXEDSZ + 1] = 'y';
    assert_int_equal(resolver_answer(&resolver, message, sizeof query, denied),
                     OPT_AT + 9 + sizeof blocked - 1);
    assert_memory_equal(message + OPT_AT + 9, blocked, sizeof blocked - 1);
}

static void rubbish_never_gets_an_address(void **state)
{
    (void)state;
    struct policy policy = {0};
    struct resolver resolver = {.policy = &policy};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint8_t message[DNS_MESSAGE_BYTES] = {[5] = 1};
        char denied[HOST_SIZE];
        size_t length = random_below(&seed, sizeof message + 1);
        for (size_t i = NS_HFIXEDSZ; i < length; i++)
            message[i] = (uint8_t)random_below(&seed, round % 2 ? 256 : 12);
        assert_true(resolver_answer(&resolver, message, length, denied) <= length);
        assert_int_equal(message[7], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_global_addresses_are_public),
        cmocka_unit_test(destinations_are_read_strictly),
        cmocka_unit_test(the_closest_pin_wins_and_then_the_latest),
        cmocka_unit_test(no_proxy_is_honoured),
        cmocka_unit_test(the_resolver_answers_only_for_allowed_names),
        cmocka_unit_test(the_resolver_speaks_edns),
        cmocka_unit_test(rubbish_never_gets_an_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
