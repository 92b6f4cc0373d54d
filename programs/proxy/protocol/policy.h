/* What may leave a sandbox, as the profile gave it and as it is laid out for one run.
 * The supervisor, the proxy and the firewall all answer their questions from this. */
#pragma once

#include "common/url.h"

enum {
    MAX_ALLOWED = 1024, /* host and port pairs */
    MAX_NAMES = 255,    /* different names and wildcards at L4:3 */
    MAX_PINS = 1024,
    MAX_ROUTES = 32,
    MAX_RULES = 1024,
    MAX_INSPECTED = 64, /* different hosts in routes and rules */
    MAX_LISTENERS = 128,
};

/* Names that exist only until the probe has finished. */
#define CANARY_HOSTS "*.canary.astbox.invalid"

/* Why a request with the decoy in it is refused. */
#define DECOY_SHOWN "it carries a credential that is not the sandbox's"

/* An empty list matches everything. */
struct rule {
    bool allow;
    const char *name; /* where it was written, and what it says */
    struct destination on;
    strings methods;
    strings paths;
    /* With either of these, the rule is about the refs of a git push and nothing else. */
    strings updates;
    strings deletes;
};
typedef LIST(struct rule) rule_list;

enum source_kind {
    SOURCE_NONE,
    SOURCE_VARIABLE, /* the first of these variables that is set */
    SOURCE_FILE,
    SOURCE_COMMAND,
    SOURCE_TEXT, /* the canary's, which is no secret */
    SOURCE_HELD, /* a registry's login, from the caller's package-manager settings */
};

struct source {
    enum source_kind kind;
    strings words;
    const char *dir;    /* where a command runs */
    bool found_in_path; /* its program was given by name alone */
    int held;           /* the memory file of SOURCE_HELD */
};

/* Of a route that a preset gave: what the preset said, and which parts the profile replaced. */
struct preset_use {
    const char *name; /* the route's name in the preset; NULL for any other route */
    struct http_url url;
    const char *url_variable;
    const struct client *client; /* may be NULL */
    bool has_own_upstream, has_own_source, has_own_header, has_own_endpoints;
};

struct route {
    const char *name;
    const char *origin;
    struct destination upstream;
    bool tls;
    const char *base_path; /* "" or "/v1": nothing outside it passes */
    struct source from;
    bool is_optional; /* it is left out if none of its source's variables is set */
    const char *header_name;
    const char *header_value; /* "{}" stands for the secret */
    const char *basic_user;   /* then "{}" is the Basic encoding of this user and the secret */
    strings variables;
    const char *url_variable;
    const char *ca_file;
    strings dropped_parameters;
    rule_list endpoints; /* if there are any, a request must match one */

    struct preset_use preset;
    bool is_gateway;            /* the caller's variables name the upstream */
    strings more_url_variables; /* others of those, which hold the loopback URL inside too */
    const char *passed_setting; /* NAME=VALUE to set inside, or NULL */
    /* Some clients know only the vendor's URL. Inside, it leads here, unless its host is NULL. */
    struct destination alias;
    const char *alias_path;
};

struct pin {
    const char *host;
    const char *address; /* as address_parse reads it */
};

enum snapshot_mode {
    SNAPSHOT_NONE,
    SNAPSHOT_RECORDED,
    SNAPSHOT_REPLAYED,
};

struct snapshot_config {
    enum snapshot_mode mode;
    destinations hosts;   /* those that are replayed. The proxy is given no connection to them */
    destinations mirrors; /* those that the caller's settings name, at whatever address */
    strings trust_files;
};

/* {0} is an empty one. */
struct egress_config {
    destinations allowed;
    const char *allowed_by; /* what asked for those, unless it was a profile */
    LIST(struct pin) pins;
    LIST(struct route) routes;
    rule_list rules;
    struct snapshot_config snapshot;
    strings notes; /* for the user: where a credential goes, if not to its vendor */
};

/* The sockets in the sandbox's network namespace on which the proxy listens. */
enum listener_kind {
    LISTENER_ROUTE,       /* a route's loopback URL */
    LISTENER_FIXED,       /* stands in for one destination */
    LISTENER_EXPLICIT,    /* L4:1 and L4:2: the proxy that the variables name */
    LISTENER_TRANSPARENT, /* L4:2 and L4:3: where the firewall sends what it lets through */
    LISTENER_RESOLVER,
};

struct proxy_listener {
    enum listener_kind kind;
    uint32_t address;
    uint16_t port;
    size_t route;                   /* for LISTENER_ROUTE */
    struct destination destination; /* for LISTENER_ROUTE and LISTENER_FIXED */
};

/* At L4:3 each name gets a made-up address, so that the kernel can tell names apart: the Nth of
 * `names` owns the Nth block of 198.18.0.0/15. The last block is the sandbox's own. */
#define NAMES_BASE UINT32_C(0xc6120000)
#define NAMES_PER_BLOCK UINT32_C(512)
#define DEVICE_ADDRESS (NAMES_BASE + MAX_NAMES * NAMES_PER_BLOCK + 1)
#define DENIED_CANARY_ADDRESS (DEVICE_ADDRESS + 1)

enum {
    TRANSPARENT_PORT = 61000, /* just above the ports that the kernel hands out */
    FIREWALL_LOG_GROUP = 1,
};

struct policy {
    struct egress_config config;
    LIST(struct proxy_listener) listeners;
    strings names;     /* for the resolver */
    strings inspected; /* the hosts that the run's CA may vouch for */
    /* Where listeners are on the host's loopback, other users can reach them: clients must show
     * this.
     */
    const char *token;
    const char *decoy;    /* a made-up key, which no request may show; or NULL */
    bool reports_allowed; /* the proxy reports what it allows too */
    /* L4:2. The firewall sends every connection to the proxy, and `names` has a wildcard for all.
     */
    bool can_change;
    bool asks; /* so any name resolves, and a dial may wait for the user */
};

/* The first route to WANTED, or NULL. */
const struct route *policy_route(const struct egress_config *config, struct destination wanted);
/* The route whose alias WANTED is, or NULL. A route to WANTED itself or a snapshot comes first. */
const struct route *policy_aliased_route(const struct egress_config *config,
                                         struct destination wanted);
bool policy_allows(const struct egress_config *config, struct destination wanted);
/* Whether the resolver gives NAME an address. It must also have a block. */
bool policy_resolves(const struct policy *policy, const char *name);
bool policy_has_rules(const struct egress_config *config, struct destination wanted);
/* Whether the rules hold back some request on every host and port that WANTED stands for, and so
 * do more than name it. ROUTE is the one that leads there, whose endpoints count too; or NULL. */
bool policy_restricts(const struct egress_config *config, struct destination wanted,
                      const struct route *route);
bool policy_records(const struct egress_config *config, struct destination wanted);
bool policy_replays(const struct egress_config *config, struct destination wanted);
/* Whether requests to WANTED must be read, for a route, a rule or a snapshot. */
bool policy_inspects(const struct egress_config *config, struct destination wanted);
/* The closest pin for HOST, or NULL. */
const struct pin *policy_pin(const struct egress_config *config, const char *host);
/* The place in `names` of the closest match for HOST, or -1. */
int policy_block(const struct policy *policy, const char *host);

struct address_range {
    uint32_t first, count;
};
/* A wildcard has more addresses than its block: an equal share of the blocks that no name owns. */
struct address_range policy_extra_addresses(const struct policy *policy, size_t block);

static inline uint32_t block_address(size_t block)
{
    return NAMES_BASE + (uint32_t)block * NAMES_PER_BLOCK;
}
