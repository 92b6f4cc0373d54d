/* Watches every directory of the workspace with inotify, for protected paths that are made. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "common/path.h"
#include "common/protected.h"
#include "programs/paths/search.h"
#include "programs/paths/stamp.h"

enum {
    MAX_WATCHED_DIRS = 1 << 20 /* over the whole run */
};

struct watcher {
    struct pool pool;
    struct path_search search;
    int inotify;
    strings stamps; /* of what was there at the start */
    bool has_started;
    char **dirs;           /* by watch descriptor */
    const char *unwatched; /* the first directory that got no watch */
    bool has_sent_unwatched;
};

static bool is_new(void *data, int dir, const char *path)
{
    struct watcher *watcher = data;
    if (watcher->has_started)
        return path_is_new(&watcher->stamps, dir, path);
    list_add(&watcher->pool, watcher->stamps, path_stamp(&watcher->pool, dir, path));
    return false;
}

/* A directory that was moved keeps its watch descriptor, and gets its new path here. */
static void add_watch(void *data, int dir, const char *path)
{
    struct watcher *watcher = data;
    char handle[32];
    (void)snprintf(handle, sizeof handle, "/proc/self/fd/%d", dir);
    int number = inotify_add_watch(watcher->inotify, handle, IN_CREATE | IN_MOVED_TO);
    if (number >= 0 && number < MAX_WATCHED_DIRS) {
        free(watcher->dirs[number]);
        watcher->dirs[number] = strdup(path);
    } else if (number >= 0 || errno == ENOSPC || errno == ENOMEM) {
        (void)inotify_rm_watch(watcher->inotify, number);
        if (!watcher->unwatched)
            watcher->unwatched = pool_copy(&watcher->pool, path);
    }
}

static bool is_link(int root, const char *path)
{
    struct stat status;
    SCOPED_FD fd = fd_open_beneath(root, path, O_PATH | O_NOFOLLOW);
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISLNK(status.st_mode);
}

/* The entry is judged by its name, so that one which is already gone again still counts. */
static void handle_entry(const struct path_search *search, const char *dir,
                         const struct inotify_event *event)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = path_join(&pool, dir, event->name);
    bool by_name = protected_entry_reason(path_name(dir), event->name, false);
    bool as_link = !by_name && protected_entry_reason(path_name(dir), event->name, true) &&
                   is_link(search->request->root, path);
    if (strings_contain(&search->request->passed, path))
        return;
    if (by_name || as_link)
        paths_send(search->channel, (struct path_record){PATH_FOUND, .is_link = as_link}, path);
    else if ((event->mask & IN_ISDIR) && !protected_skips_dir(event->name))
        paths_search(search, path);
}

static void read_events(struct watcher *watcher)
{
    _Alignas(struct inotify_event) char bytes[16384];
    ssize_t length = read(watcher->inotify, bytes, sizeof bytes);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        if (event->mask & IN_Q_OVERFLOW)
            paths_search(&watcher->search, NULL);
        if (event->wd < 0 || event->wd >= MAX_WATCHED_DIRS || !watcher->dirs[event->wd])
            continue;
        if (event->mask & IN_IGNORED) {
            free(watcher->dirs[event->wd]);
            watcher->dirs[event->wd] = NULL;
        } else if (event->len > 0) {
            handle_entry(&watcher->search, watcher->dirs[event->wd], event);
        }
    }
    if (watcher->unwatched && !watcher->has_sent_unwatched)
        paths_send(watcher->search.channel, (struct path_record){.kind = PATH_UNWATCHED},
                   watcher->unwatched);
    watcher->has_sent_unwatched = watcher->unwatched;
}

int paths_watcher_main(void *request, int channel)
{
    struct watcher watcher = {.search = {request, channel, add_watch, is_new, &watcher},
                              .inotify = ((struct paths_request *)request)->inotify,
                              .dirs = calloc(MAX_WATCHED_DIRS, sizeof *watcher.dirs)};
    if (!watcher.dirs)
        out_of_memory();
    paths_search(&watcher.search, NULL);
    watcher.has_started = true;
    paths_send(channel, (struct path_record){.kind = PATH_DONE}, "");

    struct pollfd fds[] = {{watcher.inotify, POLLIN, 0}, {channel, POLLIN, 0}};
    do
        read_events(&watcher);
    while (TEMP_FAILURE_RETRY(fd_wait_any(fds, COUNT(fds), -1, NULL)) > 0 && fds[0].revents &&
           !(fds[1].revents & POLLHUP));
    free(watcher.dirs);
    return 0;
}
