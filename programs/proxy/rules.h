/* Whether a request may pass. Pure. */
#pragma once

#include "programs/proxy/protocol/policy.h"
#include "programs/proxy/push.h"
#include "programs/proxy/target.h"

struct rule_query {
    struct destination to;
    const struct route *route; /* or NULL */
    const char *method;
    struct request_path path;
    bool is_push; /* and some rule for this host is about refs */
    /* A push is asked about first with this as NULL, and then once for each ref. */
    const struct ref_change *change;
};

/* Whether anything limits requests to TO, so that rules_refusal must be asked. */
bool rules_apply(const struct egress_config *config, struct destination to,
                 const struct route *route);
bool rules_name_refs(const struct egress_config *config, struct destination to);
/* For a request that may pass: the rule in `actions` that says so, or NULL if none applies. */
const struct rule *rules_allowing(const struct egress_config *config,
                                  const struct rule_query *rule_query);
/* NULL if the request may pass; otherwise what stops it. */
const char *rules_refusal(struct pool *pool, const struct egress_config *config,
                          const struct rule_query *rule_query);
