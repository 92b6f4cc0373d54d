#include "launcher/layers/egress/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#define DIGITS "0123456789"

bool host_is_name(const char *host)
{
    enum {
        LONGEST_LABEL = 63
    };
    if (strlen(host) >= HOST_SIZE)
        return false;
    for (const char *label = host;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz-_" DIGITS);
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

static bool port_parse(const char *text, uint16_t *port)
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

bool url_path_within(const char *path, const char *base)
{
    size_t length = strlen(base);
    return starts_with(path, base) && (path[length] == '/' || path[length] == '\0');
}

bool address_parse(const char *text, uint16_t port, union socket_address *out)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *last_colon = strrchr(text, ':');
    bool bracketed = text[0] == '[' && last_colon && last_colon[-1] == ']';
    if (bracketed || (last_colon && last_colon == strchr(text, ':'))) {
        if (!port_parse(last_colon + 1, &port))
            return false;
        size_t length = (size_t)(last_colon - text);
        text =
            bracketed ? pool_copy_n(&pool, text + 1, length - 2) : pool_copy_n(&pool, text, length);
    }
    *out = (union socket_address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, text, &out->v4.sin_addr) == 1)
        return true;
    out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    return inet_pton(AF_INET6, text, &out->v6.sin6_addr) == 1;
}

struct prefix {
    uint8_t bytes[12];
    unsigned bits;
};

static bool within(const uint8_t *address, const struct prefix *prefix)
{
    unsigned whole = prefix->bits / 8;
    unsigned rest = prefix->bits % 8;
    return memcmp(address, prefix->bytes, whole) == 0 &&
           (rest == 0 || (address[whole] ^ prefix->bytes[whole]) >> (8 - rest) == 0);
}

static bool v4_is_public(const uint8_t *address)
{
    static const struct prefix special[] = {
        {{0}, 8},                 /* this host */
        {{10}, 8},                /* private */
        {{100, 64}, 10},          /* carrier-grade NAT, and one cloud's metadata */
        {{127}, 8},               /* loopback */
        {{168, 63, 129, 16}, 32}, /* Azure's host agent */
        {{169, 254}, 16},         /* link-local, and most clouds' metadata */
        {{172, 16}, 12},          /* private */
        {{192, 0, 0}, 24},        /* protocol assignments */
        {{192, 0, 2}, 24},        /* documentation */
        {{192, 168}, 16},         /* private */
        {{198, 18}, 15},          /* benchmarks */
        {{198, 51, 100}, 24},     /* documentation */
        {{203, 0, 113}, 24},      /* documentation */
        {{224}, 3},               /* multicast, reserved and broadcast */
    };
    array_each(prefix, special) {
        if (within(address, prefix))
            return false;
    }
    return true;
}

static bool v6_is_public(const uint8_t *address)
{
    static const struct prefix wrapping[] = {
        {{[10] = 0xff, 0xff}, 96},      /* IPv4-mapped */
        {{0x00, 0x64, 0xff, 0x9b}, 96}, /* NAT64 */
        {{0x20, 0x02}, 16},             /* 6to4 */
    };
    static const struct prefix global = {{0x20}, 3};
    static const struct prefix assignments = {{0x20, 0x01}, 23}; /* Teredo among them */
    static const struct prefix documentation = {{0x20, 0x01, 0x0d, 0xb8}, 32};
    array_each(prefix, wrapping) {
        if (within(address, prefix))
            return v4_is_public(address + prefix->bits / 8);
    }
    return within(address, &global) && !within(address, &assignments) &&
           !within(address, &documentation);
}

bool address_is_public(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET)
        return v4_is_public((const uint8_t *)&address->v4.sin_addr);
    return address->any.sa_family == AF_INET6 && v6_is_public(address->v6.sin6_addr.s6_addr);
}

char *address_format(struct pool *pool, uint32_t address)
{
    return pool_format(pool, "%u.%u.%u.%u", address >> 24, address >> 16 & 0xff,
                       address >> 8 & 0xff, address & 0xff);
}
