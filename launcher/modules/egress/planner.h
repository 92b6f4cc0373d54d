/* What the parts of egress_plan share. */
#pragma once

#include "launcher/modules/egress/plan.h"

struct planner {
    struct pool *pool;
    const struct egress_request *request;
    struct egress_plan *plan;
    struct policy *policy;
    uint32_t loopback; /* where the listeners that variables point to are */
    uint16_t last_port;
    struct error *err;
};

/* plan.c */
/* Sets a variable inside the sandbox. */
void planner_set(struct planner *planner, const char *name, const char *value);

/* plan_listeners.c */
void plan_loopback(struct planner *planner);
void plan_name(struct planner *planner, struct destination to);
void plan_route_listeners(struct planner *planner, const struct route *route);
void plan_explicit_proxy(struct planner *planner);
void plan_transparent_proxy(struct planner *planner);
void plan_replay(struct planner *planner);
/* Adds a listener that clients find through a variable, and returns its ADDRESS:PORT. */
const char *planner_advertise(struct planner *planner, struct proxy_listener listener);
/* What a request to such a listener starts with: "/TOKEN", or nothing. */
const char *planner_token_path(struct planner *planner);
/* Whether an upstream on the host's loopback will stand at this port of the sandbox's. */
bool planner_port_is_taken(const struct planner *planner, uint16_t port);

/* plan_canaries.c */
void plan_canaries(struct planner *planner);
