/* Asks a plan whether it allows something, and if not, which flags would. */
#pragma once

#include "launcher/core/context.h"

struct remedy {
    bool is_allowed;
    const char *why;    /* may be NULL, if the flags say it all */
    setting_list flags; /* each one's origin is its flag; empty if none would do */
    /* Why a saved profile does not get the flags, or NULL if it does. */
    const char *why_not_saved;
    /* A read-only grant of the same path, which has to go. */
    const char *replaced_grant;
    bool replaces_target; /* its --target is in place of the user's */
};

/* For a DESTINATION, as HOST[:PORT], that is not among the plan's exits. */
struct remedy remedy_for_host(struct pool *pool, const struct context *context,
                              const char *destination);
struct remedy remedy_for_call(struct pool *pool, const struct context *context, const char *name);

/* remedy_paths.c. These look at the host's files, but open none. */

struct remedy remedy_for_reading(struct pool *pool, const struct context *context,
                                 const struct resolved *place);
struct remedy remedy_for_writing(struct pool *pool, const struct context *context,
                                 const struct resolved *place, bool changes_dir);

/* If CONTEXT's plan knows PATH for a secret, adds the level that a grant of it would measure. */
void remedy_accept_secret(struct pool *pool, const struct context *context, const char *path,
                          struct remedy *remedy);

void remedy_add_flag(struct pool *pool, struct remedy *remedy, const char *flag, const char *value);
void remedy_add_level(struct pool *pool, const struct profile *profile, struct remedy *remedy,
                      enum layer layer, int level);
/* The flags as a shell would take them, or "". */
const char *remedy_quote_flags(struct pool *pool, const setting_list *flags);
/* As in "it is not in the sandbox; --read /srv would allow it". */
const char *remedy_describe(struct pool *pool, const struct remedy *remedy);
/* Adds `reason`, `flags` and `explanation`. */
void remedy_put(json_t *object, const struct remedy *remedy);
