/* Works out the proxy's listeners, variables and files from what the profile allows. It has no side
 * effects. */
#pragma once

#include "common/address.h"
#include "launcher/core/verdict.h"
#include "programs/proxy/protocol.h"

struct egress_request {
    int level;                      /* of L4 */
    const char *const *environment; /* the caller's, for an upstream proxy and its CA */
    const char *system_bundle;      /* from sources_system_bundle */
    const char *dir;                /* where, as the sandbox sees it, certificates can be put */
    uint8_t random[16];
    /* What the canary route sends the witness as "Authorization: Bearer"; NULL for no canaries. */
    const char *canary_secret;
    bool asks; /* at L4:2, about hosts that are not on the list */
};

/* The probe can reach each of these by address, with no resolver. Ports are 0 where the level has
 * no such thing. */
struct egress_canaries {
    struct sockaddr_in route;
    const char *allowed_request;        /* reaches the witness, with the canary secret */
    const char *denied_request;         /* gets a 403 */
    struct sockaddr_in allowed, denied; /* through the firewall */
    struct sockaddr_in explicit_proxy;  /* it answers these two with 200 and 403 */
    const char *allowed_connect, *denied_connect;
};

struct egress_plan {
    bool needed;             /* if not, nothing else is set, and there is nothing to start */
    strings variables;       /* NAME=VALUE, to set inside */
    strings withheld;        /* names of variables that must not get in with the caller's value */
    const char *hosts;       /* lines to add to /etc/hosts, or "" */
    const char *resolv_conf; /* the whole of /etc/resolv.conf, or NULL */
    const char *ca_path;     /* where the run's CA certificate goes, or NULL if there is no CA */
    const char *bundle_path; /* where the host's trusted certificates go, followed by that one */
    strings trusted_paths;   /* on the host: the sandbox must not be able to write these */
    strings secret_paths;    /* nor to read these */
    exits exits;
    bool holds_secrets;
    struct egress_canaries canaries;

    struct policy policy;
    strings trust_files;
};

/* Whether anything is to leave through the proxy at that level of L4. */
bool egress_has_exits(const struct egress_config *config, int level);
int egress_plan(struct pool *pool, const struct egress_config *config,
                const struct egress_request *request, struct egress_plan *plan, struct error *err);
/* Whether the proxy will listen on that port of the sandbox's own 127.0.0.1. */
bool egress_has_listener_at(const struct egress_plan *plan, uint16_t port);
/* Leads the canary exits, if there are any, to that port of the host's 127.0.0.1. */
void egress_pin_canaries(struct pool *pool, struct egress_plan *plan, uint16_t witness_port);
