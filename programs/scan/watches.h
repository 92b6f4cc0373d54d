/* The inotify watches on the directories of a search, as the scanner leaves them to the monitor. */
#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include "programs/scan/protocol.h"

enum {
    EVENT_BUFFER_BYTES = 64 * 1024
};

enum journal_kind {
    JOURNAL_DIRECTORY,
    JOURNAL_EVENT,  /* one that came during the scan */
    JOURNAL_SOURCE, /* a file that looks secret, but is committed source */
};

/* A record in the journal. `length` bytes follow: a path, or the event. */
struct journal_record {
    uint32_t kind;
    int32_t watch; /* -1 for a directory that could not be watched */
    uint64_t device;
    uint64_t inode;
    int64_t changed_ns;
    uint64_t length;
};

/* Not in /etc or a toolchain: every program reads those, and would wake every sandbox's monitor. */
static inline bool reads_are_watched(const struct scan_root *root)
{
    return root->is_requested;
}

/* In a read-only root, a chmod by the host may make a file readable inside, so it is watched for.
 */
static inline int watch_add(const struct scan_request *request, const struct scan_root *root,
                            const char *path)
{
    return inotify_add_watch(request->inotify, path,
                             IN_CREATE | IN_DELETE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_FROM |
                                 IN_MOVED_TO | IN_DONT_FOLLOW | IN_EXCL_UNLINK |
                                 (reads_are_watched(root) ? IN_CLOSE_NOWRITE : 0) |
                                 (root->is_writable ? 0 : IN_ATTRIB));
}

/* Reads one buffer of events, and calls TAKE for each. Returns how many bytes it read. */
static inline size_t watches_read(int inotify, void (*take)(void *, const struct inotify_event *),
                                  void *context)
{
    _Alignas(struct inotify_event) char bytes[EVENT_BUFFER_BYTES];
    ssize_t length = inotify < 0 ? 0 : read(inotify, bytes, sizeof bytes);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        take(context, event);
    }
    return length > 0 ? (size_t)length : 0;
}
