/* Emits an event when a staged run makes a protected path. A helper watches the workspace with
 * inotify. It only reports: what it misses, `apply` still finds. */
#pragma once

#include "launcher/core/context.h"
#include "launcher/modules/rules/scanner.h"

/* {0} is one that has not been started, for which the functions after the first do nothing. */
struct path_watcher {
    struct context *context;
    struct paths_helper helper;
    struct watch watch;
    int64_t started_ns;
    bool has_warned;
    strings emitted;
};

/* ROOT is the sandbox's root directory. */
int path_watcher_start(struct path_watcher *watcher, struct context *context, int root,
                       struct error *err);
/* When this returns, every directory is watched. */
int path_watcher_await(struct path_watcher *watcher, struct error *err);
void path_watcher_join_loop(struct path_watcher *watcher);
/* Emits what is still queued, and has the helper exit. */
void path_watcher_drain(struct path_watcher *watcher);
void path_watcher_stop(struct path_watcher *watcher);
