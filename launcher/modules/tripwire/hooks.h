/* The programs that a tripwire runs on the host, with the caller's rights. Nothing that a sandbox
 * could have written may affect what they do. */
#pragma once

#include "common/helper.h"
#include "launcher/core/context.h"
#include "launcher/modules/tripwire/config.h"

/* What does not depend on the event, worked out beforehand. */
struct hook {
    const strings *words;
    const char *dir;
    strings environment;
};

/* Refuses a hook that a sandbox could have written, or that names such a file. */
int hook_check(const struct context *context, const struct tripwire *tripwire, struct error *err);

/* It copies the caller's environment, so it must wait until init has been forked. */
struct hook hook_prepare(struct pool *pool, const struct tripwire *tripwire,
                         const struct view *view);

/* Returns once it has been executed, in a session of its own, with INPUT on its standard
 * input. Its output goes to LOG, or nowhere if that is -1. */
int hook_start(const struct hook *hook, const struct buf *input, int log, struct helper *process,
               struct error *err);
