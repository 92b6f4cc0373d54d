/* The file that --report names. It may lie in the workspace, where the workload can put a link or
 * a forgery in its place, so its directory is opened before the run and the file replaced after. */
#pragma once

#include "launcher/core/host.h"
#include "launcher/core/json.h"

struct report_file {
    const char *path;
    int dir;    /* for an ordinary file */
    int stream; /* for a device or a pipe, such as /dev/stdout */
};

#define REPORT_FILE_UNSET       \
    {                           \
        .dir = -1, .stream = -1 \
    }

/* WORKSPACE is the directory whose links are not to be trusted. */
int report_file_open(struct pool *pool, const struct host *host, const char *workspace,
                     const char *path, struct report_file *file, struct error *err);
int report_file_write(const struct report_file *file, const json_t *report, struct error *err);
void report_file_close(struct report_file *file);
