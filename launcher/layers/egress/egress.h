/* The sandbox's ways out: credential routes, allowed hosts and rules on requests.
 *
 *     workload --door--> astbox-proxy --"dial X"--> broker --> dialer --> upstream
 *     (sandbox)          (its own jail)             (in the supervisor, and a child of it)
 *
 * The proxy reads the workload's bytes and holds the secrets, and cannot open anything. The broker
 * reads only fixed-size messages, and hands out connections to what the profile allows. */
#pragma once

#include <sys/types.h>

#include "common/buf.h"
#include "launcher/layers/egress/policy.h"
#include "launcher/profile/document.h"
#include "launcher/supervise/event.h"

/* Reading the profile */

struct egress_origin {
    const char *folder;      /* absolute: what relative paths in this profile start from */
    const char *home;        /* the caller's */
    const char *search_path; /* the caller's PATH, for `command:` */
};

/* Takes `network`, `credentials` and `actions` from one profile. Call it parents first. */
int egress_read_profile(struct pool *pool, struct egress_config *config, const struct node *profile,
                        const struct egress_origin *origin, struct error *err);
/* The values of --allow, --resolve and --credential. */
int egress_allow(struct pool *pool, struct egress_config *config, const char *value,
                 struct error *err);
int egress_resolve(struct pool *pool, struct egress_config *config, const char *value,
                   struct error *err);
int egress_credential(struct pool *pool, struct egress_config *config, const char *value,
                      struct error *err);

/* Call this once, after all of those. It points each preset at the gateway that ENVIRONMENT (the
 * caller's) names, if any, and fails where the caller's settings leave that in doubt. */
int egress_resolve_gateways(struct pool *pool, struct egress_config *config,
                            const char *const *environment, const char *home, struct error *err);

/* Planning, which is pure */

struct egress_request {
    int level;                      /* of L4 */
    const char *const *environment; /* the caller's, for a company proxy and CA */
    const char *system_bundle;      /* from egress_system_bundle */
    const char *folder;             /* where, as the sandbox sees it, certificates can be put */
    uint8_t random[16];
    /* What the canary route sends the witness as "Authorization: Bearer"; NULL for no canaries. */
    const char *canary_secret;
};

enum egress_exit_kind {
    EGRESS_EXIT_ROUTE,
    EGRESS_EXIT_HOST,
};

struct egress_exit {
    enum egress_exit_kind kind;
    const char *name; /* a route's */
    const char *to;   /* a route's URL, or HOST:PORT */
    bool ruled;       /* only requests that match a rule pass */
};

/* The probe can reach each of these by address, with no resolver. Ports are 0 where the level has
 * no such thing. */
struct egress_canaries {
    struct sockaddr_in route;
    const char *allowed_request; /* reaches the witness, with the canary secret */
    const char *denied_request;  /* gets a 403 */
    /* At L4:3 a connection is enough. At L4:1 and L4:2 the greeting must be sent first, and is
     * answered with 200 or 403. */
    struct sockaddr_in allowed, denied;
    const char *allowed_greeting, *denied_greeting;
};

struct egress_plan {
    bool needed;             /* if not, nothing else is set, and there is nothing to start */
    strings variables;       /* NAME=VALUE, to set inside */
    strings stripped;        /* names of variables that must not get in with the caller's value */
    const char *hosts;       /* lines to add to /etc/hosts, or "" */
    const char *resolv_conf; /* the whole of /etc/resolv.conf, or NULL */
    const char *ca_path;     /* where the run's CA certificate goes, or NULL if there is no CA */
    const char *bundle_path; /* where the host's trusted certificates go, followed by that one */
    strings trusted_paths;   /* on the host: the sandbox must not be able to write these */
    strings secret_paths;    /* nor to read these */
    LIST(struct egress_exit) exits;
    bool holds_secrets;
    struct egress_canaries canaries;

    /* The rest is this module's own. */
    struct policy policy;
    strings trust_files;
    const char *const *environment;
};

/* The distribution's bundle of trusted certificates, or NULL. This one looks at the host. */
const char *egress_system_bundle(void);
int egress_plan(struct pool *pool, const struct egress_config *config,
                const struct egress_request *request, struct egress_plan *plan, struct error *err);
/* Whether the proxy will listen on that port of the sandbox's own 127.0.0.1. */
bool egress_has_door_at(const struct egress_plan *plan, uint16_t port);
/* Leads the canary exits, if there are any, to that port of the host's 127.0.0.1. */
void egress_aim_canaries(struct pool *pool, struct egress_plan *plan, uint16_t witness_port);

/* Running. In order: start, open_doors (in init), attach, await, close_canaries, stop. */

/* What the proxy's jail is built from. Seccomp is always used. */
struct egress_jail {
    bool namespaces;  /* this host lets us make them */
    int landlock_abi; /* 0 if there is no Landlock */
    bool change_user; /* started by root: the proxy becomes this unprivileged user */
    uid_t uid;
    gid_t gid;
};

struct egress;

/* Starts the proxy, which PROGRAMS (a folder) holds, and hands it the secrets. It waits only for
 * `command:` sources. No secret from a file or a command enters this process. PLAN and PROGRAMS
 * must outlive the result. */
int egress_start(const struct egress_plan *plan, const struct egress_jail *jail,
                 const char *programs, struct egress **egress, struct error *err);

/* After egress_start, for a plan with a snapshot: gives the proxy its channel to the keeper. */
int egress_give_store(struct egress *egress, int channel, struct error *err);

/* For init, once `lo` is up and while it has its capabilities. It keeps no descriptor. */
int egress_open_doors(const struct egress_plan *plan, int channel, struct error *err);
/* Receives those doors from CHANNEL's other end. At L4:3 it also builds the device and firewall. */
int egress_attach(struct egress *egress, int channel, struct error *err);

/* Waits until the proxy is confined and has its secrets. If the plan has a ca_path, it then writes
 * what belongs there to AUTHORITY, and what belongs at bundle_path to BUNDLE. */
int egress_await(struct egress *egress, int authority, int bundle, struct error *err);

/* When this is readable, call egress_serve, which never blocks. If that fails, the proxy has died
 * or misbehaved, and the run must end. */
int egress_fd(const struct egress *egress);
int egress_serve(struct egress *egress, struct error *err);

/* From now on, lookups, connections and requests go to SINK. */
void egress_listen(struct egress *egress, struct event_sink sink);

/* Closes the canaries for good, and forgets what was refused so far. */
int egress_close_canaries(struct egress *egress, struct error *err);

/* For the operator and the tripwires. The first two take NULL, and may be called from the sink. */
void egress_pause(struct egress *egress, bool paused);
/* Kills the proxy, so that nothing rests on its obeying. If it WAITS, the sockets are closed too.
 */
void egress_revoke(struct egress *egress, bool waits);
/* Tells the proxy that TO is being added to the plan's list. */
int egress_announce(struct egress *egress, struct destination to, struct error *err);

/* Kills the proxy once it has passed on and reported everything, and does not wait. Adds to
 * REFUSALS one line for each thing that was refused, with the remedy; they hold the workload's
 * text, so print them with say(). */
void egress_conclude(struct egress *egress, struct pool *pool, strings *refusals);
/* When this returns, every process and connection has ended. */
void egress_stop(struct egress *egress);

/* Runs FUNCTION in a new process, confined exactly as the proxy is, with CHANNEL as its only
 * descriptor. Waits for it, so what it sends must fit in the channel. */
int egress_run_jailed(const struct egress_jail *jail, int (*function)(void *context, int channel),
                      void *context, int channel, struct error *err);
