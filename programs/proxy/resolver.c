#include "programs/proxy/resolver.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <ctype.h>
#include <stdio.h>

enum {
    IS_RESPONSE = 0x80, /* in the header's third byte */
    OPCODE = 0x78,
    AUTHORITATIVE = 0x04,
    RECURSION_DESIRED = 0x01,
    RECURSION_AVAILABLE = 0x80, /* in its fourth */
    SECONDS_TO_LIVE = 240,
    /* EDNS's record, which is as any other, with the root for a name. */
    OPT_BYTES = 1 + NS_RRFIXEDSZ,
    OPT_CODE_AT = 5, /* the high bits of the response's code */
    OPT_VERSION_AT = 6,
    OPT_FLAGS_AT = 7,
    OPT_LENGTH_AT = 10, /* the low byte of its options' length */
    DNSSEC_OK = 0x80,
    EXTENDED_ERROR = 15, /* RFC 8914's option, */
    ERROR_BLOCKED = 15,  /* and its code for a name that the operator's policy refuses */
    NAMES_IN_BLOCK = NAMES_PER_BLOCK - 1, /* its first address is not used */
};

/* Returns where the question ends, or 0. A label with odd bytes makes a name that is no host's. */
static size_t read_question(const uint8_t *message, size_t length, char name[HOST_SIZE])
{
    size_t written = 0;
    size_t at = NS_HFIXEDSZ;
    for (; at < length && message[at] != 0; at += message[at] + 1U) {
        size_t size = message[at];
        if (size > NS_MAXLABEL || at + size >= length ||
            written + (written > 0) + size >= HOST_SIZE)
            return 0;
        if (written > 0)
            name[written++] = '.';
        for (const uint8_t *byte = message + at + 1; byte <= message + at + size; byte++)
            name[written++] =
                (char)(isalnum(*byte) || *byte == '-' || *byte == '_' ? tolower(*byte) : '?');
    }
    name[written] = '\0';
    return at + 1 + NS_QFIXEDSZ <= length ? at + 1 + NS_QFIXEDSZ : 0;
}

static struct assigned_name **bucket_of(struct resolver *resolver, const char *name)
{
    size_t hash = 0;
    for (; *name; name++)
        hash = (hash * 37 + (unsigned char)*name) % NAME_BUCKETS;
    return &resolver->buckets[hash];
}

/* Returns 0 when a wildcard has none left. An address is never reused: a client may remember it. */
static uint32_t assign(struct resolver *resolver, size_t block, const char *name)
{
    if (!host_is_wildcard(resolver->policy->names.items[block]))
        return block_address(block) + 1;
    struct assigned_name **bucket = bucket_of(resolver, name);
    for (const struct assigned_name *each = *bucket; each; each = each->next) {
        if (streq(each->name, name))
            return each->address;
    }
    struct address_range extra = policy_extra_addresses(resolver->policy, block);
    uint32_t index = (uint32_t)resolver->given[block].count;
    if (index == NAMES_IN_BLOCK + extra.count) {
        resolver->limit_reached = index;
        return 0;
    }
    struct assigned_name *added = pool_alloc(&resolver->pool, sizeof *added);
    added->name = pool_copy(&resolver->pool, name);
    added->address = index < NAMES_IN_BLOCK ? block_address(block) + 1 + index
                                            : extra.first + (index - NAMES_IN_BLOCK);
    added->next = *bucket;
    *bucket = added;
    list_add(&resolver->pool, resolver->given[block], added->name);
    return added->address;
}

static size_t reply(uint8_t *message, size_t question_end, uint8_t code, uint32_t address)
{
    static const uint8_t record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, SECONDS_TO_LIVE, 0, NS_INADDRSZ,
    };
    message[2] = IS_RESPONSE | AUTHORITATIVE | (message[2] & (OPCODE | RECURSION_DESIRED));
    message[3] = RECURSION_AVAILABLE | code;
    const uint8_t counts[] = {0, question_end > NS_HFIXEDSZ, 0, address != 0, 0, 0, 0, 0};
    memcpy(message + 4, counts, sizeof counts);
    if (address == 0)
        return question_end;
    memcpy(message + question_end, record, sizeof record);
    memcpy(message + question_end + sizeof record, &(uint32_t){htonl(address)}, NS_INADDRSZ);
    return question_end + sizeof record + NS_INADDRSZ;
}

/* Finds the one record that may follow the question. Returns false if something else does. */
static bool read_opt(const uint8_t *message, size_t length, size_t end, uint8_t opt[OPT_BYTES])
{
    static const uint8_t none[6] = {0};
    static const uint8_t one_additional[6] = {[5] = 1};
    static const uint8_t opening[] = {0, 0, ns_t_opt};
    if (memcmp(message + 6, none, sizeof none) == 0)
        return true;
    if (memcmp(message + 6, one_additional, sizeof one_additional) != 0 ||
        length - end < OPT_BYTES || memcmp(message + end, opening, sizeof opening) != 0)
        return false;
    memcpy(opt, message + end, OPT_BYTES);
    return true;
}

static size_t add_opt(uint8_t *message, size_t length, const uint8_t asked[OPT_BYTES])
{
    uint8_t opt[OPT_BYTES] = {0, 0, ns_t_opt, DNS_MESSAGE_BYTES >> 8, DNS_MESSAGE_BYTES & 0xff};
    opt[OPT_CODE_AT] = asked[OPT_VERSION_AT] > 0 ? ns_r_badvers >> 4 : 0;
    opt[OPT_FLAGS_AT] = asked[OPT_FLAGS_AT] & DNSSEC_OK;
    message[NS_HFIXEDSZ - 1] = 1;
    memcpy(message + length, opt, sizeof opt);
    return length + sizeof opt;
}

/* Adds an option to the record that add_opt has just written. */
static size_t add_blocked_error(uint8_t *message, size_t length)
{
    static const char text[] = "the astbox sandbox does not allow this host";
    const uint8_t option[] = {0, EXTENDED_ERROR, 0, NS_INT16SZ + sizeof text - 1, 0, ERROR_BLOCKED};
    message[length - OPT_BYTES + OPT_LENGTH_AT] = sizeof option + sizeof text - 1;
    memcpy(message + length, option, sizeof option);
    memcpy(message + length + sizeof option, text, sizeof text - 1);
    return length + sizeof option + sizeof text - 1;
}

static bool asks_for_address(const uint8_t *type_and_class)
{
    unsigned type = (unsigned)type_and_class[0] << 8 | type_and_class[1];
    unsigned class = (unsigned)type_and_class[2] << 8 | type_and_class[3];
    return (type == ns_t_a || type == ns_t_any) && (class == ns_c_in || class == ns_c_any);
}

static size_t look_up(struct resolver *resolver, uint8_t *message, size_t end, const char *name,
                      char denied[HOST_SIZE])
{
    bool wants_address = asks_for_address(message + end - NS_QFIXEDSZ);
    bool resolves = host_is_name(name) && policy_resolves(resolver->policy, name);
    int block = resolves ? policy_block(resolver->policy, name) : -1;
    if (block < 0 && wants_address && host_is_name(name))
        memcpy(denied, name, strlen(name) + 1);
    if (block < 0 || !wants_address)
        return reply(message, end, block < 0 ? ns_r_nxdomain : ns_r_noerror, 0);
    uint32_t address = assign(resolver, (size_t)block, name);
    return reply(message, end, address ? ns_r_noerror : ns_r_servfail, address);
}

size_t resolver_answer(struct resolver *resolver, uint8_t message[DNS_MESSAGE_BYTES], size_t length,
                       char denied[HOST_SIZE])
{
    char name[HOST_SIZE];
    denied[0] = '\0';
    if (length < NS_HFIXEDSZ || (message[2] & IS_RESPONSE))
        return 0;
    if (message[2] & OPCODE)
        return reply(message, NS_HFIXEDSZ, ns_r_notimpl, 0);
    size_t end = message[4] == 0 && message[5] == 1 ? read_question(message, length, name) : 0;
    if (end == 0)
        return reply(message, NS_HFIXEDSZ, ns_r_formerr, 0);

    uint8_t opt[OPT_BYTES] = {0};
    if (!read_opt(message, length, end, opt))
        return reply(message, end, ns_r_formerr, 0);
    length = opt[OPT_VERSION_AT] > 0 ? reply(message, end, ns_r_noerror, 0)
                                     : look_up(resolver, message, end, name, denied);
    if (opt[2] != ns_t_opt)
        return length;
    length = add_opt(message, length, opt);
    return message[3] == (RECURSION_AVAILABLE | ns_r_nxdomain) ? add_blocked_error(message, length)
                                                               : length;
}

/* Returns NULL if no name has ADDRESS. */
static const char *find_name(const struct resolver *resolver, uint32_t address)
{
    const strings *names = &resolver->policy->names;
    size_t block = (address - NAMES_BASE) / NAMES_PER_BLOCK;
    size_t index = (size_t)((address - NAMES_BASE) % NAMES_PER_BLOCK) - 1;
    if (block < names->count && !host_is_wildcard(names->items[block]))
        return index == 0 ? names->items[block] : NULL;
    if (block < names->count)
        return index < resolver->given[block].count ? resolver->given[block].items[index] : NULL;
    for (block = 0; block < names->count; block++) {
        const strings *given = &resolver->given[block];
        if (given->count <= NAMES_IN_BLOCK)
            continue;
        index = address - policy_extra_addresses(resolver->policy, block).first;
        if (index < given->count - NAMES_IN_BLOCK)
            return given->items[NAMES_IN_BLOCK + index];
    }
    return NULL;
}

void resolver_name(const struct resolver *resolver, uint32_t address, char host[HOST_SIZE])
{
    const char *name = find_name(resolver, address);
    if (name)
        (void)snprintf(host, HOST_SIZE, "%s", name);
    else
        inet_ntop(AF_INET, &(uint32_t){htonl(address)}, host, HOST_SIZE);
}
