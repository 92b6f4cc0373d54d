/* A lease tells that a file is closed. inotify counts its closes meanwhile, and one more than the
 * command had opens is the host's. So it does not matter how late the broker looks. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/fd.h"
#include "programs/writes/files.h"
#include "programs/writes/tracker.h"

enum {
    MAX_NEWLY_OPEN = 32,
    CLOSE_MS = 200,
};

static void count_event(struct file *file, uint32_t mask)
{
    if (mask & IN_OPEN) {
        file->other_opens++;
    } else if (mask & IN_CLOSE_WRITE) {
        file->closes++;
        file->earlier_opens += file->other_opens;
        file->other_opens = 0;
    } else if ((mask & IN_CLOSE_NOWRITE) && file->other_opens > 0) {
        file->other_opens--;
    } else if ((mask & IN_CLOSE_NOWRITE) && file->earlier_opens > 0) {
        file->earlier_opens--;
    }
}

static void count_closes(const struct tracker *tracker)
{
    struct inotify_event events[256]; /* those of a file have no name */
    for (ssize_t length = sizeof events; length == sizeof events;) {
        length = read(tracker->inotify, events, sizeof events);
        for (ssize_t i = 0; i < length / (ssize_t)sizeof *events; i++) {
            for (struct file *file = tracker->open_files; file; file = file->next_open) {
                if (file->watch == events[i].wd)
                    count_event(file, events[i].mask);
            }
        }
    }
}

static bool watch_file(const struct tracker *tracker, struct file *file, int fd)
{
    struct handle handle = handle_of(fd);
    file->fd = open(handle.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    file->watch = inotify_add_watch(tracker->inotify, handle.text, IN_OPEN | IN_CLOSE);
    return file->fd >= 0;
}

static void start_watching(struct tracker *tracker, struct file *file, int fd)
{
    if (tracker->newly_open++ >= MAX_NEWLY_OPEN)
        writers_check(tracker, NULL, false);
    if (tracker->inotify < 0)
        tracker->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (!watch_file(tracker, file, fd)) { /* its mode may forbid reading */
        files_override_modes_if(true);
        (void)watch_file(tracker, file, fd);
        files_override_modes_if(false);
    }
    if (file->fd < 0 && (file->fd = open(handle_of(fd).text, O_PATH | O_CLOEXEC)) < 0)
        return;
    file->opens = file->closes = 0;
    file->other_opens = file->earlier_opens = 0;
    file->next_open = tracker->open_files;
    tracker->open_files = file;
}

void writers_expect(struct tracker *tracker, struct file *file, int handle)
{
    struct stat status;
    if (!file || file->fd >= 0)
        return;
    start_watching(tracker, file, handle);
    enum writers writers = files_find_writers(file->fd, &status);
    struct file_state now = writers == WRITERS_NONE ? file_state_of(&status) : file->state;
    file->is_shared |= !file_states_match(&now, &file->state);
    file->other_opens += writers == WRITERS_SOME;
}

void writers_add(struct tracker *tracker, struct file *file, int fd)
{
    struct stat status;
    if (!file)
        return;
    if (file->fd >= 0) {
        file->other_opens--;
        count_closes(tracker); /* so that the next open is not merged with this one */
    } else {                   /* it is new, so what it has came from the host */
        start_watching(tracker, file, fd);
        file->is_shared |= fstat(fd, &status) == 0 && status.st_size > 0;
    }
    file->opens++;
}

/* The host's close may have been merged with the command's. Its open is then left over, as is that
 * of a reader that has yet to close. */
static bool may_hide_writer(const struct file *file)
{
    return file->earlier_opens > 0 && file->closes <= file->opens;
}

/* A write lease shows that no reader is left. */
static bool hides_writer(const struct tracker *tracker, const struct file *file)
{
    if (!may_hide_writer(file) || fcntl(file->fd, F_SETLEASE, F_WRLCK) < 0)
        return false;
    count_closes(tracker);
    (void)fcntl(file->fd, F_SETLEASE, F_UNLCK);
    return may_hide_writer(file);
}

/* Not every filesystem has leases. */
static bool is_closed(const struct file *file, struct stat *status)
{
    if (file->watch >= 0 && file->closes == 0 && file->opens > 0)
        return false;
    enum writers writers = files_find_writers(file->fd, status);
    if (writers != WRITERS_UNKNOWN)
        return writers == WRITERS_NONE;
    return (file->watch < 0 || file->closes >= file->opens) && fstat(file->fd, status) == 0;
}

/* The command has closed it as often as it has opened it, so if it stays open, either that writer
 * or one of the closes is the host's. The kernel reports a close just before it has finished. */
bool writers_include_host(const struct file *file)
{
    struct stat status;
    for (int waited_ms = 0; !file->is_shared && waited_ms < CLOSE_MS; waited_ms++) {
        if (file->closes < file->opens || files_find_writers(file->fd, &status) != WRITERS_SOME)
            return false;
        (void)usleep(1000);
    }
    return true;
}

static bool take_last_state(struct file *file, struct stat *status)
{
    file->is_shared = writers_include_host(file);
    return fstat(file->fd, status) == 0;
}

static void forget(struct tracker *tracker, struct file *file)
{
    (void)inotify_rm_watch(tracker->inotify, file->watch);
    file->is_shared |= file->closes > file->opens;
    struct path_entry *entry = file->entry;
    if (!entry || entry->file != file)
        return;
    tracker_after(tracker, entry, &file->state, 0);
    if (file->is_shared)
        store_log(tracker->store,
                  (struct journal_record){JOURNAL_SHARED, 0, file->state, .path = entry->path});
}

/* The closes are counted again once the states are taken, so that none before then is missed. */
void writers_check(struct tracker *tracker, const struct file *only, bool is_over)
{
    if (!tracker->open_files)
        return;
    count_closes(tracker);
    bool has_closed = false;
    for (struct file *file = tracker->open_files; file; file = file->next_open) {
        struct stat status;
        if ((only && file != only) || (!is_over && may_hide_writer(file)) ||
            !(is_over ? take_last_state(file, &status) : is_closed(file, &status)))
            continue;
        file->state = file_state_of(&status);
        file->is_shared |= hides_writer(tracker, file);
        fd_close(&file->fd);
        has_closed = true;
    }
    if (has_closed)
        count_closes(tracker);
    for (struct file **link = &tracker->open_files, *file = NULL; (file = *link);) {
        if (file->fd >= 0) {
            link = &file->next_open;
            continue;
        }
        *link = file->next_open;
        forget(tracker, file);
    }
    if (!only)
        tracker->newly_open = 0;
}
