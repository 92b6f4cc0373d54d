/* Reads `network`, `credentials` and `actions` from a profile, and the flags that add to them. */
#pragma once

#include "common/address.h"
#include "common/buf.h"
#include "launcher/core/document.h"
#include "launcher/core/host.h"
#include "programs/proxy/protocol.h"

struct egress_origin {
    const struct host *host;
    const char *dir; /* absolute: what relative paths in this profile start from */
};

/* HOST[:PORT], as --allow takes it. */
int config_add_allowed(struct pool *pool, struct egress_config *config, const char *text,
                       struct error *err);
/* The values of --resolve and --credential. */
int config_add_resolve(struct pool *pool, struct egress_config *config, const char *value,
                       struct error *err);
int config_add_credential(struct pool *pool, struct egress_config *config, const char *value,
                          struct error *err);
int config_read_pins(struct pool *pool, struct egress_config *config, const struct node *pins,
                     struct error *err);

/* Call this once, after all the others. It points each preset at the gateway that ENVIRONMENT (the
 * caller's) names, if any, and fails where the caller's settings leave that in doubt. */
int gateway_resolve_all(struct pool *pool, struct egress_config *config,
                        const char *const *environment, const char *home, struct error *err);

/* Each of NODE's items must be text that passes VALID; WANTED describes that for the message. */
int config_read_words(struct pool *pool, const struct node *node, bool (*valid)(const char *),
                      const char *wanted, strings *words, struct error *err);
int config_read_destination(struct pool *pool, const char *text, struct destination *destination,
                            struct error *err);

/* Reads http[s]://HOST[:PORT][/PATH]. */
int config_parse_upstream(struct pool *pool, const char *text, struct http_url *url,
                          struct error *err);
int config_read_credentials(struct pool *pool, struct egress_config *config,
                            const struct node *section, const struct egress_origin *origin,
                            struct error *err);
int config_read_source(struct pool *pool, const struct node *node,
                       const struct egress_origin *origin, struct source *source,
                       struct error *err);
bool config_is_variable(const char *name);

int config_read_actions(struct pool *pool, struct egress_config *config, const struct node *section,
                        struct error *err);
int config_read_endpoints(struct pool *pool, const struct node *list, rule_list *endpoints,
                          struct error *err);
