/* The sandbox's ways out: credential routes, allowed hosts and rules on requests.
 *
 *     workload --listener--> astbox-proxy --"dial X"--> broker --> dialer --> upstream
 *     (sandbox)              (its own jail)         (supervisor)   (confined)
 *
 * The proxy reads the workload's bytes and holds the secrets, and cannot open anything. The broker
 * reads only fixed-size messages, and hands out connections to what the profile allows. */
#pragma once

#include "launcher/core/module.h"

/* Why a request with the decoy in it is refused. The proxy's protocol has the same definition. */
#define DECOY_SHOWN "it carries a credential that is not the sandbox's"

extern const struct module egress_module;

/* The first host on the allow-list, or NULL. */
const char *egress_first_allowed_host(const struct context *context);
/* The names of the user's credential routes. */
strings egress_credential_names(const struct context *context);
/* After `expose`: whether the run has a proxy. */
bool egress_has_proxy(const struct context *context);
/* Until `attach`: has the proxy refuse any request that holds KEY, giving DECOY_SHOWN as why. */
void egress_set_decoy(struct context *context, const char *key);
/* Checks that HOST is what --allow takes. */
int egress_check_host(const char *host, struct error *err);

/* For the settings module. */

/* Appends the certificates in the file at PATH, and nothing else of it. Returns whether it has any.
 */
bool egress_read_certificates(const char *path, struct buf *pem);
/* In `plan`. If the proxy has a CA, returns the sandbox's bundle of that and the host's CAs, and
 * adds those in the file at PATH, which may be NULL. Otherwise returns NULL. */
const char *egress_bundle(struct context *context, const char *path);

/* For the snapshot module. */

/* In `configure`: the user's exits with the gateways resolved, to be added to. NULL on failure. */
struct egress_config *egress_config_of(struct pool *pool, const struct host *host,
                                       struct profile *profile, struct error *err);
/* Before this module's `attach`: takes over the channel on which the proxy reaches the store. */
void egress_set_store(struct context *context, int channel);
/* In `stop` or `release`: lets the proxy finish, and waits until it has ended. */
void egress_end_proxy(struct context *context);
