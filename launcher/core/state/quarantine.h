/* Takes a file or directory out of a workspace without destroying it, and keeps the list for the
 * report. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"
#include "common/pool.h"

struct quarantined {
    const char *path;
    const char *reason;
    const char *kept_at; /* NULL if it could not be moved, or not even inspected */
};

struct quarantine {
    struct pool *pool;
    const char *dir; /* made when it is first needed */
    LIST(struct quarantined) items;
};

/* Moves PATH, whose directory is open as PARENT. Returns whether it is gone. */
bool quarantine_take(struct quarantine *quarantine, int parent, const char *path,
                     const char *reason);

/* Records that PATH could not be inspected. */
void quarantine_miss(struct quarantine *quarantine, const char *path, int code);
