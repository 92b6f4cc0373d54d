/* What the sandbox refused its workload, and what would allow it. Whatever refuses tells this
 * module, which sums it up when the run ends and keeps it for `astbox why`. */
#pragma once

#include "launcher/core/module.h"

enum block_kind {
    BLOCK_HOST,    /* subject: HOST:PORT, or a name that was only looked up */
    BLOCK_WRITE,   /* subject: an absolute path */
    BLOCK_CALL,    /* subject: a system call's name */
    BLOCK_COMMAND, /* subject: the rule that denied it */
    BLOCK_KIND_COUNT,
};

extern const struct module blocks_module;

/* These do nothing until the command has started, so the probe's attempts are left out. The texts
 * may be the workload's. */

/* CAUSE is why it was refused, where no flag would change that. With NULL, the plan says why. */
void blocks_note(struct context *context, enum block_kind kind, const char *subject,
                 const char *cause);
/* A write that the kernel is about to refuse. With CHANGES_DIR, it makes or removes a name. */
void blocks_note_write(struct context *context, const char *path, bool changes_dir);
/* One beside the workspace, which the write broker has refused as it would be lost. */
void blocks_note_beside(struct context *context, const char *path);
/* Whether any of that kind has been noted. */
bool blocks_have(const struct context *context, enum block_kind kind);
