/* The inotify watches on the directories of a search, as the scanner leaves them to the monitor. */
#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include "launcher/layers/secrets/walk.h"

enum {
    WATCHED_EVENTS = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_CLOSE_NOWRITE | IN_MOVED_FROM |
                     IN_MOVED_TO | IN_DONT_FOLLOW | IN_EXCL_UNLINK,
    EVENT_BUFFER_BYTES = 64 * 1024,
};

/* A record in the journal. `length` bytes follow: a path, or an event that came during the scan. */
struct journal_record {
    int32_t watch; /* -1 for an event, or for a directory that could not be watched */
    uint32_t is_event;
    uint64_t device;
    uint64_t inode;
    uint64_t length;
};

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
