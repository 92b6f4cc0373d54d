/* The readers of the profile's sections, for each other. */
#pragma once

#include "launcher/layers/egress/egress.h"

/* Each of NODE's items must be text that passes VALID; WANTED describes that for the message. */
int config_read_words(struct pool *pool, const struct node *node, bool (*valid)(const char *),
                      const char *wanted, strings *words, struct error *err);
int config_read_destination(struct pool *pool, const char *text, struct destination *destination,
                            struct error *err);

/* Reads http[s]://HOST[:PORT][/PATH]. */
int config_parse_upstream(struct pool *pool, const char *text, struct upstream_url *url,
                          struct error *err);
int config_read_credentials(struct pool *pool, struct egress_config *config,
                            const struct node *section, const struct egress_origin *origin,
                            struct error *err);
int config_read_source(struct pool *pool, const struct node *node,
                       const struct egress_origin *origin, struct source *source,
                       struct error *err);
/* PATH from a profile, made absolute. */
const char *config_host_path(struct pool *pool, const struct egress_origin *origin,
                             const char *path);
/* By its path or in PATH, or NULL. It is found now, so that the sandbox can be kept from it. */
const char *config_find_program(struct pool *pool, const struct egress_origin *origin,
                                const char *name);
bool config_is_variable(const char *name);

int config_read_actions(struct pool *pool, struct egress_config *config, const struct node *section,
                        struct error *err);
int config_read_endpoints(struct pool *pool, const struct node *list, rule_list *endpoints,
                          struct error *err);
