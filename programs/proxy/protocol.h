/* The messages between the broker, which is in the supervisor, and astbox-proxy. */
#pragma once

#include "programs/proxy/protocol/jail.h"
#include "programs/proxy/protocol/policy.h"

enum {
    /* A proxy that asks for more at once is ended. Their answers must all fit in the channel. */
    MAX_OPEN_DIALS = 256,
    MAX_CONNECTIONS = 4096,
    /* When the run ends, what the command has sent is still passed on: for this long in all, and
     * while some of it has moved this recently. */
    DRAIN_SECONDS = 30,
    DRAIN_STALL_SECONDS = 2,
    MIN_SECRET_BYTES = 8, /* anything shorter would be scrubbed out of innocent text */
    MAX_SECRET_BYTES = 8192,
    MAX_AUTHORITY_BYTES = 32768,
};

/* From the broker. The proxy gets a struct jail, then the settings and the secrets, and answers
 * with a struct ready_message. If it cannot, it says why on its standard error, and ends. */
enum broker_message_kind {
    BROKER_SETTINGS,
    BROKER_SECRET,   /* one for each route, in order */
    BROKER_STORE,    /* with a snapshot: the channel to astbox-snapshot */
    BROKER_LISTENER, /* listener `id` */
    BROKER_FIREWALL_LOG,
    BROKER_DIALED, /* the answer to dial `id`: a descriptor, or `text` */
    BROKER_ALLOW,  /* the operator has added the host `text`, with the port `id`; if it is on the
                    * loopback, with a listener */
    BROKER_CLOSE_CANARIES,
    BROKER_FLUSH, /* pass on what the command has sent, and report what was refused */
};

struct broker_message {
    uint32_t kind;
    uint32_t id;
    uint32_t refused; /* a dial failed by policy, not by accident */
    char text[HOST_SIZE + 130];
};

enum proxy_message_kind {
    PROXY_DONE, /* with BROKER_CLOSE_CANARIES or BROKER_FLUSH */
    PROXY_DIAL,
    PROXY_DENIED_HOST,    /* the port is 0 for a name that was only looked up */
    PROXY_DENIED_REQUEST, /* `text` says which, and why */
    PROXY_LOOKUP,         /* `id` is 1 if it was refused */
    PROXY_REQUEST,        /* one that was allowed; `id` is its route, if it has one */
    PROXY_LIMIT,          /* `port` is an enum proxy_limit, and `id` its value */
    PROXY_HUNG_UP,        /* the client of dial `id`, which may be waiting for the user */
    PROXY_UNSENT,         /* the run ended before this host took all that was sent to it */
};

enum proxy_limit {
    LIMIT_OF_CONNECTIONS_WAITED,
    LIMIT_OF_CONNECTIONS_RESET,
    LIMIT_OF_DIALS,
    LIMIT_OF_NAMES,
    PROXY_LIMIT_COUNT,
};

#define NOT_ON_THE_LIST "it is not on the allow-list"

/* From the proxy, and untrusted. */
struct proxy_message {
    uint32_t kind;
    uint32_t id;
    uint16_t port;
    char host[HOST_SIZE];
    char text[384];
    char subject[1024]; /* of a lookup or a request, as its event has it */
    int64_t at_ns;
};

struct ready_message {
    char authority[MAX_AUTHORITY_BYTES]; /* the run's CA certificate as PEM, or empty */
};

/* What the proxy and astbox-net are told about the run. It holds no secret. */
struct settings {
    struct policy policy;
    const char *host_trust; /* certificates, as PEM */
    strings route_trust;    /* for each route: those of its ca_file, or NULL */
};

/* Returns a descriptor, or -1 with errno set. */
int settings_pack(const struct settings *settings);
/* The result points into BYTES. */
int settings_parse(struct pool *pool, const char *bytes, size_t size, struct settings *settings);
/* The result points into a mapping of FD, which is never released. */
int settings_unpack(struct pool *pool, int fd, struct settings *settings);
