/* The user's programs that astbox runs on the host, with the caller's rights. Nothing that a
 * sandbox could have written may affect what they do. */
#pragma once

#include "common/helper.h"
#include "launcher/core/module.h"

struct hook_command {
    strings words;   /* empty, or a program by its full path and its arguments */
    const char *dir; /* that of the profile which names it */
};

/* What does not depend on the event, worked out beforehand. */
struct hook {
    const strings *words;
    const char *dir;
    strings environment;
};

/* NODE is a word or a list of them, or NULL. */
int hook_read(const struct key_input *input, const struct node *node, struct hook_command *command);

/* Refuses a hook that a sandbox could have written, or that names such a file. */
int hook_check(const struct context *context, const struct hook_command *command,
               struct error *err);

/* It copies the caller's environment, so it must wait until init has been forked. */
struct hook hook_prepare(struct pool *pool, const struct hook_command *command,
                         const struct view *view);

/* Returns once it has been executed, in a session of its own, with INPUT on its standard input.
 * OUTPUT and ERRORS are its other streams, and may be -1. */
int hook_start(const struct hook *hook, const struct buf *input, int output, int errors,
               struct helper *process, struct error *err);
