/* The resolver. It makes up an address for each allowed name and asks nobody, so a query carries
 * nothing out. The real name is looked up on the host, when a connection is made. Pure. */
#pragma once

#include "programs/proxy/protocol/policy.h"

enum {
    DNS_MESSAGE_BYTES = 512,
    NAME_BUCKETS = 4096,
};

struct assigned_name {
    const char *name;
    uint32_t address;
    struct assigned_name *next; /* in its bucket */
};

struct resolver {
    const struct policy *policy;
    struct pool pool;
    strings given[MAX_NAMES]; /* for each wildcard, the names that have an address */
    struct assigned_name *buckets[NAME_BUCKETS];
    uint32_t limit_reached; /* how many names a wildcard held when it had to refuse one; or 0 */
};

/* Turns the query in MESSAGE into its answer and returns that one's length, or 0 to stay silent.
 * DENIED is then the name that was refused, or empty. */
size_t resolver_answer(struct resolver *resolver, uint8_t message[DNS_MESSAGE_BYTES], size_t length,
                       char denied[HOST_SIZE]);
/* Writes the name that ADDRESS stands for, or else the address itself, to HOST. */
void resolver_name(const struct resolver *resolver, uint32_t address, char host[HOST_SIZE]);
