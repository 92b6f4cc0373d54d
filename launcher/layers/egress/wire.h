/* What the broker and the proxy say to each other. */
#pragma once

#include "launcher/layers/egress/egress.h"

enum {
    WIRE_FD = 3, /* the channel, as a started program finds it */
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

/* The proxy gets a struct egress_jail, then the settings and the secrets, and answers with a struct
 * ready_message. If it cannot, it says why on its standard error, and ends. */
enum order_kind {
    ORDER_SETTINGS,
    ORDER_SECRET, /* one for each route, in order */
    ORDER_STORE,  /* with a snapshot: the channel to its keeper */
    ORDER_DOOR,   /* door `id` */
    ORDER_FIREWALL_LOG,
    ORDER_DIALED, /* the answer to dial `id`: a descriptor, or `text` */
    ORDER_ALLOW,  /* the operator has added the host `text`, with the port `id` */
    ORDER_CLOSE_CANARIES,
    ORDER_FLUSH, /* pass on what the command has sent, and report what was refused */
};

struct order {
    uint32_t kind;
    uint32_t id;
    uint32_t refused; /* a dial failed by policy, not by accident */
    char text[HOST_SIZE + 130];
};

enum report_kind {
    REPORT_DONE, /* with ORDER_CLOSE_CANARIES or ORDER_FLUSH */
    REPORT_DIAL,
    REPORT_DENIED_HOST,    /* the port is 0 for a name that was only looked up */
    REPORT_DENIED_REQUEST, /* `text` says which, and why */
    REPORT_LOOKUP,         /* `id` is 1 if it was refused */
    REPORT_REQUEST,        /* one that was allowed; `id` is its route, if it has one */
    REPORT_LIMIT,          /* `port` is an enum proxy_limit, and `id` its value */
    REPORT_UNSENT,         /* the run ended before this host took all that was sent to it */
};

enum proxy_limit {
    LIMIT_OF_CONNECTIONS_WAITED,
    LIMIT_OF_CONNECTIONS_RESET,
    LIMIT_OF_DIALS,
    LIMIT_OF_NAMES,
    PROXY_LIMITS,
};

#define NOT_ON_THE_LIST "it is not on the allow-list"

/* Untrusted. */
struct report {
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
