#include "programs/scan/changes.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "programs/scan/classify.h"
#include "programs/scan/exclusions.h"
#include "programs/scan/traverse.h"
#include "programs/scan/watches.h"

enum {
    WALK_GAP_MS = 1000,
    WALK_BACKOFF_FACTOR = 20,
    COARSEST_TIMESTAMP_SECONDS = 2,
};

struct directory {
    struct directory_id id;
    int watch; /* or -1 */
    char *path;
};

static void *allocated(void *allocation)
{
    if (!allocation)
        out_of_memory();
    return allocation;
}

static int compare_ids(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct directory_id));
}

static int compare_watches(const void *left, const void *right)
{
    return ((const struct directory *)left)->watch - ((const struct directory *)right)->watch;
}

static int compare_changes(const void *left, const void *right)
{
    int by_directory = compare_ids(left, right);
    return by_directory
               ? by_directory
               : strcmp(((const struct change *)left)->name, ((const struct change *)right)->name);
}

static void *find_in(void *const *tree, const void *key, int (*compare)(const void *, const void *))
{
    void *const *node = tfind(key, tree, compare);
    return node ? *node : NULL;
}

static void forget_directory(struct changes *changes, struct directory *directory)
{
    (void)tdelete(directory, &changes->directories, compare_ids);
    if (directory->watch >= 0)
        (void)tdelete(directory, &changes->watches, compare_watches);
    free(directory->path);
    free(directory);
}

/* Returns whether it is new. One that was moved keeps its watch, and gets its new path here. */
static bool note_directory(struct changes *changes, struct directory_id id, int watch,
                           const char *path)
{
    struct directory *known = find_in(&changes->directories, &id, compare_ids);
    bool is_new = !known || (known->watch >= 0 && watch >= 0 && known->watch != watch);
    if (known)
        forget_directory(changes, known);
    struct directory *directory = allocated(malloc(sizeof *directory));
    *directory = (struct directory){id, watch, allocated(strdup(path))};
    (void)allocated(tsearch(directory, &changes->directories, compare_ids));
    if (watch >= 0)
        (void)allocated(tsearch(directory, &changes->watches, compare_watches));
    changes->lacks_watches |= watch < 0;
    return is_new;
}

static struct change *find_change(struct changes *changes, struct directory_id directory,
                                  const char *name, bool adds)
{
    if (!changes->all && !adds)
        return NULL;
    struct change key = {.directory = directory, .next = changes->all};
    (void)snprintf(key.name, sizeof key.name, "%s", name);
    struct change *change = find_in(&changes->tree, &key, compare_changes);
    if (change || !adds)
        return change;
    changes->all = memcpy(allocated(malloc(sizeof key)), &key, sizeof key);
    (void)allocated(tsearch(changes->all, &changes->tree, compare_changes));
    return changes->all;
}

/* A walk finds what changed while no watch was there to report it. */
struct catch_up {
    struct changes *changes;
    bool only_watches; /* the command moved this tree here, so its files are not searched */
    int64_t since_ns;  /* in a directory that was known, what is older is left alone */
    bool is_new;       /* of the current directory */
    struct directory_id id;
};

static void enter(void *context, const struct scan_dir *directory)
{
    struct catch_up *walk = context;
    walk->id = (struct directory_id){directory->status.st_dev, directory->status.st_ino};
    walk->is_new = note_directory(walk->changes, walk->id, directory->watch, directory->path);
}

static bool has_changed(const struct scan_dir *directory, const char *name, int64_t since_ns)
{
    struct stat status;
    if (since_ns == INT64_MAX || fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    int64_t rounding = status.st_ctim.tv_nsec ? 0 : COARSEST_TIMESTAMP_SECONDS * NS_PER_SECOND;
    return timespec_ns(status.st_ctim) + rounding >= since_ns;
}

static bool is_claimed(struct catch_up *walk, const struct scan_dir *directory, const char *name,
                       unsigned char type)
{
    struct claims *claims = &walk->changes->claims;
    claims_update(claims);
    struct held_claim *held = claims_find(claims, CLAIM_WRITE, walk->id, name);
    if (held && type == DT_REG && !held->unwatched_path &&
        asprintf(&held->unwatched_path, "%s/%s", directory->path, name) < 0)
        out_of_memory();
    return held || claims_find(claims, CLAIM_ENTRY, walk->id, name);
}

static void visit(void *context, const struct scan_dir *directory, const char *name,
                  unsigned char type)
{
    struct catch_up *walk = context;
    if (walk->only_watches || !(walk->is_new || has_changed(directory, name, walk->since_ns)) ||
        is_claimed(walk, directory, name, type))
        return;
    struct change *change = find_change(walk->changes, walk->id, name, true);
    change->is_due = change->is_new = change->was_unwatched = true;
}

/* A directory that is unreadable or too deep may well be the command's own, and the next launch
 * masks it. After any other failure, the walk is repeated. */
static void miss(void *context, const struct finding *finding)
{
    ((struct catch_up *)context)->changes->lacks_watches |= finding->kind == FINDING_UNREAD;
}

static void catch_up(struct catch_up state, const char *top)
{
    struct traversal walk = {
        state.changes->request, 1, &state, enter, visit, miss, .adds_watches = true,
        .is_late = true};
    if (top)
        traverse_beneath(&walk, top);
    else
        (void)traverse_roots(&walk);
}

const char *change_path(struct pool *pool, const struct changes *changes,
                        const struct change *change)
{
    const struct directory *directory =
        find_in(&changes->directories, &change->directory, compare_ids);
    if (!directory)
        return NULL;
    return change->name[0] ? path_join(pool, directory->path, change->name) : directory->path;
}

bool changes_have_lost_root(const struct changes *changes, const struct scan_root *root)
{
    struct stat status;
    return lstat(root->path, &status) < 0 ||
           !find_in(&changes->directories, &(struct directory_id){status.st_dev, status.st_ino},
                    compare_ids);
}

/* A file that the host changed is still judged after a rename, and keeps its count of reads. */
static void follow_move(struct change *from, struct change *to, bool is_own)
{
    to->had_secret_name = is_own && (from->had_secret_name || name_is_secret(from->name));
    to->reads = from->reads;
    to->own_reads = from->own_reads;
    to->was_unwatched = from->was_unwatched;
    from->is_due = from->is_exposed = false;
    from->moved_to = to;
    to->moved_to = NULL;
}

static void take_write(struct changes *changes, const struct directory *directory, const char *name,
                       const struct inotify_event *event)
{
    struct directory_id id = directory->id;
    bool is_own = claims_cover(&changes->claims, id, name, event->mask);
    struct change *moved = (event->mask & IN_MOVED_TO) && event->cookie == changes->move_cookie
                               ? changes->moved
                               : NULL;
    if (moved && is_own && !moved->is_due && !moved->is_exposed && !moved->is_being_judged)
        moved = NULL;
    if (event->mask & IN_MOVED_TO)
        (void)claims_release(&changes->claims, id, name);
    if ((event->mask & IN_MOVED_TO) && event->cookie == changes->move_cookie &&
        changes->moved_is_open)
        claims_add_open(&changes->claims, id, name);
    struct change *change = find_change(changes, id, name, !is_own || moved);
    if (is_own && !moved) {
        if (change && (event->mask & IN_CLOSE_WRITE))
            change->reads++;
    } else {
        change->is_new |= (event->mask & (IN_CREATE | IN_MOVED_TO | IN_ATTRIB)) != 0;
        if (change->is_new)
            change->not_before_ns = 0;
        if (moved && moved != change)
            follow_move(moved, change, is_own);
        change->is_due = true;
    }
    if (event->mask & IN_ISDIR) {
        SCOPED(pool_free) struct pool pool = {0};
        bool is_moved_in = is_own && (event->mask & IN_MOVED_TO);
        catch_up((struct catch_up){changes, is_moved_in, .since_ns = INT64_MAX},
                 path_join(&pool, directory->path, name));
    }
}

static void take_event(void *context, const struct inotify_event *event)
{
    struct changes *changes = context;
    if (event->mask == (IN_CLOSE_NOWRITE | IN_ISDIR)) /* two for each that `git status` reads */
        return;
    struct directory *directory =
        find_in(&changes->watches, &(struct directory){.watch = event->wd}, compare_watches);
    const char *name = event->len > 0 ? event->name : "";
    changes->has_overflowed |= (event->mask & IN_Q_OVERFLOW) != 0;
    if (!directory || (event->mask & IN_UNMOUNT) || entry_is_git_data(directory->path, name))
        return;
    if (event->mask & IN_IGNORED) {
        forget_directory(changes, directory);
    } else if (event->mask & IN_MOVED_FROM) {
        changes->moved = find_change(changes, directory->id, name, false);
        changes->moved_is_open = claims_release(&changes->claims, directory->id, name);
        changes->move_cookie = event->cookie;
    } else if (event->mask & IN_DELETE) {
        (void)claims_release(&changes->claims, directory->id, name);
    } else if (event->mask & IN_CLOSE_NOWRITE) {
        struct change *change = find_change(changes, directory->id, name, false);
        if (change && change->own_reads > 0)
            change->own_reads--;
        else if (change)
            change->reads++;
    } else if (*name || !(event->mask & IN_ISDIR)) {
        claims_update(&changes->claims);
        take_write(changes, directory, name, event);
    }
}

void changes_read_events(struct changes *changes)
{
    /* Only the events that are queued now, since a busy command could supply them for ever. */
    int waiting = 0;
    (void)ioctl(changes->request->inotify, FIONREAD, &waiting);
    for (size_t length = 1; waiting > 0 && length > 0; waiting -= (int)length)
        length = watches_read(changes->request->inotify, take_event, changes);
}

void changes_update(struct changes *changes, bool is_last)
{
    int64_t now_ns = clock_ns(CLOCK_REALTIME_COARSE);
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    changes_read_events(changes);
    claims_update(&changes->claims);
    if (changes->has_overflowed || changes->lacks_watches) {
        for (struct change *change = changes->all; change; change = change->next)
            change->was_unwatched = true;
        if (!is_last && now_ms < changes->next_walk_ms)
            return;
        changes->has_overflowed = changes->lacks_watches = false;
        catch_up((struct catch_up){changes, .since_ns = changes->complete_ns}, NULL);
        int64_t took_ms = clock_ms(CLOCK_MONOTONIC) - now_ms;
        changes->next_walk_ms = now_ms + MAX(WALK_GAP_MS, WALK_BACKOFF_FACTOR * took_ms);
    }
    changes->complete_ns = now_ns;
    claims_expire(&changes->claims, now_ms);
}

void changes_prune(struct changes *changes)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    for (struct change **link = &changes->all, *change = NULL; (change = *link);) {
        if (change->is_due || change->is_exposed || change->own_reads > 0 ||
            change->not_before_ns > now_ns) {
            link = &change->next;
            continue;
        }
        *link = change->next;
        changes->moved = changes->moved == change ? NULL : changes->moved;
        (void)tdelete(change, &changes->tree, compare_changes);
        free(change);
    }
}

static void add_source(struct changes *changes, const char *path, int64_t changed_ns)
{
    struct suspect source = {.path = pool_copy(&changes->pool, path)};
    source.status.st_ctim =
        (struct timespec){changed_ns / NS_PER_SECOND, changed_ns % NS_PER_SECOND};
    list_add(&changes->pool, changes->sources, source);
}

/* The directories come first, as one thread of the scanner may have noted an event before another
 * had noted the watch. */
static void replay(struct changes *changes, const char *journal, size_t size, bool of_events)
{
    struct journal_record record;
    for (size_t at = 0; at + sizeof record <= size; at += sizeof record + record.length) {
        _Alignas(struct inotify_event) char bytes[PATH_MAX + 1];
        memcpy(&record, journal + at, sizeof record);
        if (record.length > PATH_MAX || record.length > size - at - sizeof record)
            return;
        if ((record.kind == JOURNAL_EVENT) != of_events)
            continue;
        memcpy(bytes, journal + at + sizeof record, record.length);
        bytes[record.length] = '\0';
        if (of_events)
            take_event(changes, (const void *)bytes);
        else if (record.kind == JOURNAL_SOURCE)
            add_source(changes, bytes, record.changed_ns);
        else
            (void)note_directory(changes, (struct directory_id){record.device, record.inode},
                                 record.watch, bytes);
    }
}

void changes_open(struct changes *changes, const struct scan_request *request,
                  const struct buf *journal, const struct claim_ring *ring)
{
    *changes = (struct changes){request, .claims.ring = ring, .complete_ns = request->started_ns};
    replay(changes, journal->data, journal->length, false);
    replay(changes, journal->data, journal->length, true);
}
