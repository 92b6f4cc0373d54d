/* Keeps what policies/settings.list allows of a tool's settings. */
#pragma once

#include "common/buf.h"
#include "common/pool.h"

struct settings_filter {
    struct pool *pool;
    const char *const *environment; /* for the ${NAME} in a value */
    /* Returns where the sandbox finds the CAs at PATH, or NULL. */
    const char *(*place_certificates)(void *data, const char *path);
    void *data;
};

/* Appends to OUT what the sandbox gets of TEXT. Returns NULL, or why TEXT cannot be read. */
const char *settings_filter_file(const struct settings_filter *filter, const char *tool,
                                 const char *format, const struct buf *text, struct buf *out);
