#include "launcher/modules/egress/upstream_proxy.h"

#include <stdlib.h>

#include "common/encoding.h"
#include "common/text.h"

static const char *const http_names[] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
static const char *const rest_names[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
static const char *const bypass_names[] = {"no_proxy", "NO_PROXY", NULL};

static const char *first_set(const char *const *environment, const char *const *names)
{
    while (*names && !environment_get(environment, *names))
        names++;
    return *names;
}

static const char *without_http(const char *text)
{
    struct url url;
    bool is_http = url_split(text, "", &url) && url.scheme == SCHEME_HTTP && url.is_lower_case;
    return is_http ? url.authority : text;
}

static int read_proxy(struct pool *pool, const char *const *environment, const char *const *names,
                      struct upstream_proxy *proxy, struct error *err)
{
    const char *name = first_set(environment, names);
    if (!name)
        return 0;
    const char *text = without_http(environment_get(environment, name));
    struct url url;
    bool has_other_scheme = url_find(text, "", &url);
    const char *at_sign = strrchr(text, '@'); /* a password may hold a slash */
    url = (struct url){0};
    url_split_authority(at_sign ? at_sign + 1 : text, "", &url);
    if (has_other_scheme || !url_destination(pool, &url, &proxy->at))
        return fail(err,
                    "%s is not of the form http://[USER:PASSWORD@]HOST[:PORT], the only kind "
                    "of proxy that astbox can use; change or unset it",
                    name);
    return 0;
}

static const char *read_login(struct pool *pool, const char *const *environment,
                              const char *const *names)
{
    const char *name = first_set(environment, names);
    const char *text = name ? without_http(environment_get(environment, name)) : "";
    const char *at_sign = strrchr(text, '@');
    if (!at_sign)
        return NULL;
    return encode_base64(pool,
                         decode_percent(pool, pool_copy_n(pool, text, (size_t)(at_sign - text))));
}

void upstream_proxies_read_logins(struct pool *pool, const char *const *environment,
                                  struct upstream_proxies *proxies)
{
    proxies->items[UPSTREAM_PROXY_HTTP].login = read_login(pool, environment, http_names);
    proxies->items[UPSTREAM_PROXY_OTHER].login = read_login(pool, environment, rest_names);
}

int upstream_proxies_read(struct pool *pool, const char *const *environment,
                          struct upstream_proxies *proxies, struct error *err)
{
    *proxies = (struct upstream_proxies){0};
    const char *bypass = first_set(environment, bypass_names);
    if (bypass)
        proxies->bypassed = text_split(pool, environment_get(environment, bypass), ", ");
    if (read_proxy(pool, environment, http_names, &proxies->items[UPSTREAM_PROXY_HTTP], err) < 0)
        return -1;
    return read_proxy(pool, environment, rest_names, &proxies->items[UPSTREAM_PROXY_OTHER], err);
}

static bool in_range(const char *base, const char *bits, const char *host)
{
    uint32_t network = 0;
    uint32_t address = 0;
    unsigned long length = strtoul(bits, NULL, 10);
    return host_is_address(base, &network) && host_is_address(host, &address) && length <= 32 &&
           (uint64_t)(network ^ address) >> (32 - length) == 0;
}

static bool bypasses(const char *entry, struct destination to)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *slash = strchr(entry, '/');
    if (slash)
        return in_range(pool_copy_n(&pool, entry, (size_t)(slash - entry)), slash + 1, to.host);
    struct destination domain;
    if (!destination_parse(&pool, entry + strspn(entry, "*."), &domain))
        return streq(entry, "*");
    struct destination beneath = {pool_format(&pool, "*.%s", domain.host), domain.port};
    return destination_matches(domain, to) || destination_matches(beneath, to);
}

enum upstream_proxy_use upstream_proxy_for(const struct upstream_proxies *proxies,
                                           struct destination to)
{
    enum upstream_proxy_use use = to.port == PORT_HTTP ? UPSTREAM_PROXY_HTTP : UPSTREAM_PROXY_OTHER;
    if (!proxies->items[use].at.host || host_is_loopback(to.host, &(uint32_t){0}))
        return UPSTREAM_PROXY_NONE;
    list_each(entry, proxies->bypassed) {
        if (bypasses(*entry, to))
            return UPSTREAM_PROXY_NONE;
    }
    return use;
}

void upstream_proxies_add_variables(struct pool *pool, strings *names)
{
    static const char *const *const groups[] = {http_names, rest_names, bypass_names};
    array_each(group, groups) {
        for (const char *const *name = *group; *name; name++)
            strings_add_once(pool, names, *name);
    }
}
