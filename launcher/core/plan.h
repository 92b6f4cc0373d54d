/* The levels and mechanisms that a run is to have. Choosing them is a pure function. */
#pragma once

#include "launcher/core/mechanisms.h"
#include "launcher/core/profile.h"

struct backend;
struct context;

/* A level, and the option or the reason that calls for it. */
struct demand {
    int level;
    const char *by; /* NULL if there is none */
};

struct plan {
    const struct backend *backend;
    const struct backend *best_backend; /* the one that a host with every feature would use */
    struct fingerprint target; /* what must be proven: the named levels, and the default's */
    strings lowered;           /* a line for each default or built-in level that had to give way */
    struct demand selected[LAYER_COUNT];     /* see plan_select */
    struct demand needed[LAYER_COUNT];       /* the most that plan_raise was given a reason for */
    const struct offer *offers[LAYER_COUNT]; /* NULL where nothing is built */
    const char *reasons[LAYER_COUNT];        /* why, where it is not just what the target names */
    strings request_rules; /* the names of the user's rules on requests, for the record */
    /* Only a module's `module.c` reads this. All other code goes by the spec. */
    bool builds[MECHANISM_COUNT];
};

#define PLAN_BEST_TARGET "lower it with -t: the best target that this host can meet is "

/* Chooses the levels and the mechanisms, with the modules' `require` and `select`, or says why the
 * target cannot be built. */
int plan_levels(struct context *context, struct error *err);

/* Its last step, which calls each `select`. */
void plan_select_modules(struct context *context);

/* For `require`. REASON ends a sentence that starts "L3:3 is built because". The second raises the
 * layer as far towards LEVEL as the host can, but at least to LEAST. */
int plan_raise(struct context *context, enum layer layer, int level, const char *reason,
               struct error *err);
int plan_raise_towards(struct context *context, enum layer layer, int least, int level,
                       const char *reason, struct error *err);

/* For `require`: OPTION, as in "--ask", needs LAYER at exactly LEVEL. The default's levels and
 * those of built-in profiles give way, and the run says so. If the user named another level, or
 * another setting needs a higher one, the run is refused. Of two options, the lower level wins. */
void plan_select(struct context *context, enum layer layer, int level, const char *option);

/* For `select`: builds a NEEDS_MODULE mechanism, if the level and the host allow it. */
void plan_enable(struct context *context, enum mechanism_id mechanism);

/* The lowest offer at LEVEL or above that the best host would have, or NULL. */
const struct offer *plan_offer_anywhere(const struct plan *plan, enum layer layer, int level);

/* The level that is built, or 0. It is no score. */
int plan_level(const struct plan *plan, enum layer layer);
/* Whether a level that is to be built needs LAYER, which is then built even if it is named at 0. */
bool plan_rests_on(const struct plan *plan, enum layer layer);
struct fingerprint plan_aim(const struct plan *plan);

/* spec.c. Sets the namespaces, identity, filters, traps (but TRAP_WRITES), Landlock, the kind of
 * root, `is_staged`, the switches of `tools`, and `limits.shows_cgroups`. */
void plan_fill_spec(struct context *context);
