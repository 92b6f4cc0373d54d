/* URLs, hosts and ports as text: the one place that takes them apart. Nothing here asks a resolver.
 */
#pragma once

#include "common/pool.h"

enum {
    HOST_SIZE = 254, /* the longest name, and its NUL */
    PORT_HTTP = 80,
    PORT_HTTPS = 443,
};

/* HOST is a lower-case name or a dotted IPv4 address. In a pattern it may also be "*.NAME". */
struct destination {
    const char *host;
    uint16_t port; /* 0 where none was given */
};

typedef LIST(struct destination) destinations;

struct http_url {
    bool tls;
    struct destination at;
    const char *path; /* "" or "/v1" */
};

/* The pattern for every name that could be public. Only the recording of a snapshot uses it. */
#define ANY_HOST "*"

/* Refuses numbers in disguise, such as 0x7f.1, which a resolver would read as an address. */
bool host_is_name(const char *host);
/* The address is in host byte order. ADDRESS may be NULL. */
bool host_is_address(const char *host, uint32_t *address);
/* Whether HOST is "localhost" or lies in 127.0.0.0/8; then ADDRESS says where. */
bool host_is_loopback(const char *host, uint32_t *address);
bool host_is_wildcard(const char *pattern);
/* "*.NAME" covers everything beneath NAME, other wildcards too, but not NAME itself. */
bool host_matches(const char *pattern, const char *host);

/* From 1 to 65535, in decimal digits alone. */
bool port_parse(const char *text, uint16_t *port);

/* Reads HOST[:PORT] in any letter case. */
bool destination_parse(struct pool *pool, const char *text, struct destination *out);
/* A pattern with no port matches every port. */
bool destination_matches(struct destination pattern, struct destination wanted);
bool destinations_cover(const destinations *patterns, struct destination wanted);
/* HOST:PORT, or the host itself if the port is 0. */
const char *destination_format(struct pool *pool, struct destination to);

enum url_scheme {
    SCHEME_OTHER,
    SCHEME_HTTP,
    SCHEME_HTTPS,
};

/* Pointers into a text, which is neither copied nor changed:
 *
 *     https://user:password@example.com:8443/path?query
 *     ^start  ^authority    ^host           ^rest
 *
 * With no login, `host` is `authority`. With another scheme, `start` is NULL. */
struct url {
    enum url_scheme scheme; /* in any letter case */
    bool is_lower_case;
    const char *start, *authority, *host, *rest;
};

/* In these three, the authority ends at a slash or at any character of ENDS. */

/* Finds the first URL anywhere in TEXT, of any scheme. "git+https" counts as HTTPS. */
bool url_find(const char *text, const char *ends, struct url *url);
/* Returns whether TEXT starts with an HTTP or HTTPS URL. */
bool url_split(const char *text, const char *ends, struct url *url);
/* For what follows a scheme, or has none. It sets only `authority`, `host` and `rest`. */
void url_split_authority(const char *authority, const char *ends, struct url *url);

/* A password may hold a slash that nobody escaped, which shows as a port that is no number. This
 * then extends URL's login to the next '@' before ENDS. A port may be followed by SEPARATORS too.
 */
void url_allow_slash_in_password(struct url *url, const char *ends, const char *separators);

static inline bool url_has_login(const struct url *url)
{
    return url->host != url->authority;
}

static inline uint16_t url_default_port(bool tls)
{
    return tls ? PORT_HTTPS : PORT_HTTP;
}

/* A copy of [LOGIN@]HOST[:PORT]. */
const char *url_authority(struct pool *pool, const struct url *url);
/* The host, which may not be a wildcard, and the port or else the scheme's default. */
bool url_destination(struct pool *pool, const struct url *url, struct destination *out);
const char *url_format(struct pool *pool, struct http_url url, bool shows_default_port);

/* Whether PATH is BASE, which has no slash at its end, or lies beneath it. */
bool url_path_within(const char *path, const char *base);
