/* What tools and rules on actions ask of a plan. These are pure functions. */
#pragma once

#include "launcher/plan/plan.h"

/* Refuses a list of tools that is missing or that HOST cannot enforce, and a host at L6:3. */
int actions_check_request(const struct host *host, const struct profile *profile,
                          struct error *err);

struct level_need {
    int level; /* 0 for none */
    const char *why;
};

struct level_need actions_need(const struct profile *profile, enum layer layer);

struct exit;

/* The first exit that passes more than the requests which match a rule, or NULL. */
const struct exit *actions_unruled_exit(struct pool *pool, const struct plan *plan);
/* Refuses an exit that the planned level of L6 does not allow. */
int actions_check_exits(struct pool *pool, const struct plan *plan, struct error *err);

/* Refuses a plan that has an exit where the profile allows none. A sandbox that is built is judged
 * by its verdict instead, which also knows the exits that the probe finds. */
int actions_check_no_exits(struct pool *pool, const struct profile *profile,
                           const struct plan *plan, struct error *err);
