/* The helpers that look for protected paths: a scanner before a staged run, and an inotify
 * watcher during it. Both only list directories. Each record is one message on the channel. */
#pragma once

#include <limits.h>

#include "common/pool.h"

struct paths_request {
    int root;       /* what paths start from, as for fd_open_beneath */
    strings tops;   /* the directories to search */
    strings passed; /* paths to leave alone, with all that is beneath them */
    int inotify;    /* the watcher's instance */
};

enum path_record_kind {
    PATH_FOUND,     /* an outermost protected path */
    PATH_MISSED,    /* a directory that could not be read, with `code` */
    PATH_UNWATCHED, /* the first directory for which no inotify watch was left */
    PATH_DONE,      /* the scan is complete, or every directory is now watched */
};

struct path_record {
    uint32_t kind;
    int32_t code;
    int64_t at_ns; /* by CLOCK_MONOTONIC */
    uint8_t is_link;
    char path[PATH_MAX + NAME_MAX + 1];
};

/* These take a struct paths_request. */

int paths_scanner_main(void *request, int channel);
/* After PATH_DONE, it reports the protected paths that are made. Once the supervisor has shut down
 * its own side of the channel, it reports what is still queued, and exits. */
int paths_watcher_main(void *request, int channel);
