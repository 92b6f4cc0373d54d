#include "common/address.h"

#include <arpa/inet.h>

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
