/* Saved reports, product lists and records may lie in a workspace, where a workload could have
 * written them. So astbox only reads their bytes. A helper, astbox-report, parses, compares and
 * renders them under CONFINE_DESCRIPTORS, and returns the text to print. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/report/formats.h"
#include "launcher/report/saved.h"

/* PATH may be "-" for standard input, or name a pipe. */
int saved_file_read(struct invocation *invocation, const char *path, struct saved_file *file);

struct rendering {
    enum format format;
    bool has_colour;
    int input; /* a descriptor for the renderer to read, or -1 */

    struct buf text;     /* for standard output */
    strings regressions; /* the changes for the worse since a baseline */
    uint64_t unreadable; /* lines of a record */
    bool is_complete;    /* the record has its last line or, in an audit, a valid seal */
};

void rendering_free(struct rendering *rendering);
#define SCOPED_RENDERING SCOPED(rendering_free) struct rendering

/* Fills in the second half of OUT, or fails with invocation->error. */
typedef int renderer(struct invocation *invocation, const void *data, struct rendering *out);

/* Runs RENDER in the helper. Nothing else that it does has any effect here. */
int render_confined(struct invocation *invocation, renderer *render, const void *data,
                    struct rendering *out);

/* False inside a sandbox that allows no second process, or no seccomp filter. */
bool render_can_be_confined(struct invocation *invocation);
