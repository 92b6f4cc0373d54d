/* The supervisor's side of programs/paths: it starts those helpers, and checks what they send. */
#pragma once

#include "common/helper.h"
#include "programs/paths/protocol.h"

enum {
    PATHS_SCAN_SECONDS = 600
};

struct paths_helper {
    struct helper process;
    struct paths_request request;
};

int paths_helper_start(struct paths_helper *helper, bool is_watcher, struct error *err);

/* Waits until DEADLINE_MS for a record, and checks that its path is one that the helper was to look
 * at. For PATH_FOUND, it checks that the name is protected, and sets *REASON. If the helper
 * has closed the channel, ERR's code is EPIPE. */
int paths_helper_receive(struct paths_helper *helper, int64_t deadline_ms,
                         struct path_record *record, const char **reason, struct error *err);

/* After such a failure: kills the helper, and puts how it ended in place of an EPIPE. */
int paths_helper_fail(struct paths_helper *helper, struct error *err);

struct path_scan {
    struct paths_request request;
    /* For the outermost protected paths, which exist. */
    void (*found)(void *data, const char *path);
    void (*missed)(void *data, const char *path, int code);
    void *data;
};

/* Runs a scanner to its end. On failure, some paths may not have been found. */
int paths_scan(const struct path_scan *scan, struct error *err);
