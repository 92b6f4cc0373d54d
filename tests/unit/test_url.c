/* The URL parser. Hosts and destinations are tested with the addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/url.h"

static void a_url_is_split_into_its_parts(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct url url;
    struct destination to;
    assert_true(url_split("https://me:p@ss@Example.org:8443/a@b?c", "", &url));
    assert_true(url.scheme == SCHEME_HTTPS && url.is_lower_case && url_has_login(&url));
    assert_string_equal(url_authority(&pool, &url), "me:p@ss@Example.org:8443");
    assert_string_equal(url.rest, "/a@b?c");
    assert_true(url_destination(&pool, &url, &to));
    assert_string_equal(destination_format(&pool, to), "example.org:8443");

    assert_true(url_split("HTTP://a.example?b@c/d", "?", &url));
    assert_true(url.scheme == SCHEME_HTTP && !url.is_lower_case && !url_has_login(&url));
    assert_string_equal(url.rest, "?b@c/d");
    assert_true(url_destination(&pool, &url, &to) && to.port == PORT_HTTP);
}

static void only_http_and_https_start_a_text(void **state)
{
    (void)state;
    static const char *const others[] = {
        "", "://", "http:/a", "ftp://a", "xhttp://a", " http://a", "/?to=http://a", "httpss://a",
    };
    struct url url;
    array_each(text, others) {
        assert_false(url_split(*text, "", &url));
        assert_int_equal(url.scheme, SCHEME_OTHER);
    }
}

static void a_destination_is_one_host(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    static const char *const bad[] = {
        "http://",     "http:///a",      "http://*.a.example", "http://a:0",
        "http://a:b/", "http://a:65536", "http://[::1]/",      "http://0x7f.1/",
    };
    struct url url;
    array_each(text, bad) {
        assert_true(url_split(*text, "", &url));
        assert_false(url_destination(&pool, &url, &(struct destination){0}));
    }
}

static void urls_are_found_in_a_text(void **state)
{
    (void)state;
    struct url url;
    assert_true(url_find("a = sparse+https://b.example ssh://git@c.example", " ", &url));
    assert_true(url.scheme == SCHEME_HTTPS && !url_has_login(&url));
    assert_true(url_find(url.rest, " ", &url));
    assert_true(url.scheme == SCHEME_OTHER && url_has_login(&url));
    assert_string_equal(url.host, "c.example");
    assert_false(url_find(url.rest, " ", &url));
}

static void a_slash_in_a_password_is_told_from_a_path(void **state)
{
    (void)state;
    static const char *const hosts[][2] = {
        {"https://me:a/b@c.example/d", "c.example/d"},
        {"https://c.example:443/@scope", "c.example:443/@scope"},
        {"https://c.example:443,https://me@d", "c.example:443,https://me@d"},
        {"https://me:a/b c@d", "me:a/b c@d"},
        {"https://[::1]/@scope", "[::1]/@scope"},
    };
    array_each(pair, hosts) {
        struct url url;
        assert_true(url_split((*pair)[0], " ", &url));
        url_allow_slash_in_password(&url, " ", ",");
        assert_string_equal(url.host, (*pair)[1]);
    }
}

static void the_default_port_is_shown_on_request(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct http_url url = {true, {"a.example", PORT_HTTPS}, "/v1"};
    assert_string_equal(url_format(&pool, url, false), "https://a.example/v1");
    assert_string_equal(url_format(&pool, url, true), "https://a.example:443/v1");
    url.tls = false;
    assert_string_equal(url_format(&pool, url, false), "http://a.example:443/v1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_split_into_its_parts),
        cmocka_unit_test(only_http_and_https_start_a_text),
        cmocka_unit_test(a_destination_is_one_host),
        cmocka_unit_test(urls_are_found_in_a_text),
        cmocka_unit_test(a_slash_in_a_password_is_told_from_a_path),
        cmocka_unit_test(the_default_port_is_shown_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
