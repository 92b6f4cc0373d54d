#include "common/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define SCHEME_END "://"

bool host_is_name(const char *host)
{
    enum {
        LONGEST_LABEL = 63
    };
    if (strlen(host) >= HOST_SIZE)
        return false;
    for (const char *label = host;;) {
        size_t length = strspn(label, LETTERS DIGITS "-_");
        if (length == 0 || length > LONGEST_LABEL)
            return false;
        if (label[length] != '.')
            return label[length] == '\0' && strspn(label, DIGITS) < length &&
                   !starts_with(label, "0x");
        label += length + 1;
    }
}

bool host_is_address(const char *host, uint32_t *address)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, host, &parsed) != 1)
        return false;
    if (address)
        *address = ntohl(parsed.s_addr);
    return true;
}

bool host_is_loopback(const char *host, uint32_t *address)
{
    *address = INADDR_LOOPBACK;
    return streq(host, "localhost") ||
           (host_is_address(host, address) && *address >> 24 == IN_LOOPBACKNET);
}

bool host_is_wildcard(const char *pattern)
{
    return starts_with(pattern, "*.") || streq(pattern, ANY_HOST);
}

bool host_matches(const char *pattern, const char *host)
{
    if (streq(pattern, ANY_HOST))
        return !host_is_address(host, NULL) && !streq(host, "localhost") &&
               !ends_with(host, ".invalid");
    return host_is_wildcard(pattern) ? ends_with(host, pattern + 1) : streq(pattern, host);
}

bool port_parse(const char *text, uint16_t *port)
{
    size_t length = strlen(text);
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return length <= 5 && strspn(text, DIGITS) == length && number >= 1 && number <= UINT16_MAX;
}

bool destination_parse(struct pool *pool, const char *text, struct destination *out)
{
    size_t length = strcspn(text, ":");
    uint16_t port = 0;
    if (text[length] && !port_parse(text + length + 1, &port))
        return false;
    bool rooted = length > 0 && text[length - 1] == '.';
    char *host = pool_copy_n(pool, text, length - rooted);
    for (char *letter = host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    *out = (struct destination){host, port};
    return host_is_address(host, NULL) || host_is_name(starts_with(host, "*.") ? host + 2 : host);
}

bool destination_matches(struct destination pattern, struct destination wanted)
{
    return (pattern.port == 0 || pattern.port == wanted.port) &&
           host_matches(pattern.host, wanted.host);
}

bool destinations_cover(const destinations *patterns, struct destination wanted)
{
    list_each(pattern, *patterns) {
        if (destination_matches(*pattern, wanted))
            return true;
    }
    return false;
}

const char *destination_format(struct pool *pool, struct destination to)
{
    return to.port ? pool_format(pool, "%s:%u", to.host, to.port) : to.host;
}

void url_split_authority(const char *authority, const char *ends, struct url *url)
{
    const char *rest = authority;
    while (*rest && *rest != '/' && !strchr(ends, *rest))
        rest++;
    const char *at_sign = memrchr(authority, '@', (size_t)(rest - authority));
    url->authority = authority;
    url->host = at_sign ? at_sign + 1 : authority;
    url->rest = rest;
}

void url_allow_slash_in_password(struct url *url, const char *ends, const char *separators)
{
    const char *start = url->authority;
    const char *colon = memchr(start, ':', (size_t)(url->rest - start));
    if (url_has_login(url) || !colon || *start == '[')
        return;
    const char *after_port = colon + 1 + strspn(colon + 1, DIGITS);
    if (after_port == url->rest || strchr(separators, *after_port))
        return;
    const char *at_sign = memchr(start, '@', strcspn(start, ends));
    if (at_sign)
        url_split_authority(at_sign, ends, url);
    url->authority = start;
}

/* Sets URL's scheme, if NAME is what ends at END. */
static void match_scheme(const char *text, const char *end, const char *name,
                         enum url_scheme scheme, struct url *url)
{
    size_t length = strlen(name);
    if ((size_t)(end - text) < length || strncasecmp(end - length, name, length) != 0)
        return;
    url->start = end - length;
    url->scheme = scheme;
    url->is_lower_case = starts_with(url->start, name);
}

bool url_find(const char *text, const char *ends, struct url *url)
{
    const char *mark = strstr(text, SCHEME_END);
    *url = (struct url){0};
    if (!mark)
        return false;
    match_scheme(text, mark, "http", SCHEME_HTTP, url);
    match_scheme(text, mark, "https", SCHEME_HTTPS, url);
    url_split_authority(mark + strlen(SCHEME_END), ends, url);
    return true;
}

bool url_split(const char *text, const char *ends, struct url *url)
{
    if (url_find(text, ends, url) && url->start == text)
        return true;
    *url = (struct url){0};
    return false;
}

const char *url_authority(struct pool *pool, const struct url *url)
{
    return pool_copy_n(pool, url->authority, (size_t)(url->rest - url->authority));
}

bool url_destination(struct pool *pool, const struct url *url, struct destination *out)
{
    const char *host = pool_copy_n(pool, url->host, (size_t)(url->rest - url->host));
    if (!destination_parse(pool, host, out))
        return false;
    if (out->port == 0)
        out->port = url_default_port(url->scheme == SCHEME_HTTPS);
    return !host_is_wildcard(out->host);
}

const char *url_format(struct pool *pool, struct http_url url, bool shows_default_port)
{
    if (!shows_default_port && url.at.port == url_default_port(url.tls))
        url.at.port = 0;
    return pool_format(pool, "%s" SCHEME_END "%s%s", url.tls ? "https" : "http",
                       destination_format(pool, url.at), url.path);
}

bool url_path_within(const char *path, const char *base)
{
    size_t length = strlen(base);
    return starts_with(path, base) && (path[length] == '/' || path[length] == '\0');
}
