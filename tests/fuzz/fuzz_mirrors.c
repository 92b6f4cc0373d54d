/* The caller's settings for package managers and for an upstream proxy. The input is each of their
 * files, and each of their variables. Nothing of this machine's own settings is read. */
#include <unistd.h>

#include "launcher/modules/egress/upstream_proxy.h"
#include "launcher/modules/snapshot/mirrors.h"
#include "tests/fuzz/fuzz.h"

static void try_upstream_proxy(struct pool *pool, const char *text)
{
    const char *environment[] = {"http_proxy=proxy.example", pool_format(pool, "no_proxy=%s", text),
                                 pool_format(pool, "https_proxy=%s", text), NULL};
    struct upstream_proxies proxies;
    (void)upstream_proxies_read(pool, environment, &proxies, &(struct error){0});
    upstream_proxies_read_logins(pool, environment, &proxies);
    (void)upstream_proxy_for(&proxies, (struct destination){"192.0.2.1", PORT_HTTP});
    (void)upstream_proxy_for(&proxies, (struct destination){"example.com", PORT_HTTP});
}

static void require_no_login(const strings *settings)
{
    list_each(setting, *settings) {
        for (const char *at = *setting; (at = strstr(at, "://"));) {
            at += strlen("://");
            require(at[strcspn(at, "@/ \t\"")] != '@');
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *text = input_as_text(&pool, data, size);
    int dir = scratch_dir();
    require(file_create(dir, "config", 0600, data, size) == 0);
    const char *file = pool_format(&pool, "%s/config", path_of_fd(&pool, dir));
    char *environment[] = {
        pool_format(&pool, "PIP_CONFIG_FILE=%s", file),
        pool_format(&pool, "NPM_CONFIG_USERCONFIG=%s", file),
        pool_format(&pool, "NETRC=%s", file),
        pool_format(&pool, "CARGO_HOME=%s", path_of_fd(&pool, dir)),
        pool_format(&pool, "GOPROXY=%s", text),
        NULL,
    };
    struct profile profile = {0};
    struct egress_config config = {0};
    profile.workspace = "/etc"; /* since no file is read from the workspace */
    list_add(&pool, config.allowed, (struct destination){ANY_HOST, 0});

    struct package_settings settings = {0};
    char **callers = environ;
    environ = environment;
    (void)mirrors_follow(&pool, &(struct host){0}, &profile, &config, &settings,
                         &(struct error){0});
    environ = callers;
    require_no_login(&settings.variables);
    require_no_login(&settings.lines);
    mirrors_set_variables(&pool, &settings, &profile);
    (void)mirrors_home_files(&pool, &settings);
    list_each(route, config.routes)
        fd_close(&route->from.held);
    try_upstream_proxy(&pool, text);
    return 0;
}
