#include "launcher/modules/undo/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/content.h"
#include "common/fd.h"

#define OBJECT_DRAFT "draft"

enum {
    CHUNK_BYTES = 4 * 1024 * 1024,
    MAX_RESERVE_BYTES = 256 * 1024 * 1024,
    RESERVE_SHARE = 20,
};

static int place_state(struct place place, struct file_state *state)
{
    struct stat status;
    if (place_stat(place, &status) < 0)
        return -1;
    *state = file_state_of(&status);
    return 0;
}

int host_state(const char *path, struct file_state *state)
{
    SCOPED_PLACE place = PLACE_UNSET;
    return place_open(AT_FDCWD, path, &place) < 0 ? -1 : place_state(place, state);
}

int host_open_unchanged(const char *path, const struct file_state *expected, struct place *place)
{
    struct file_state now;
    if (place_open(AT_FDCWD, path, place) < 0 || place_state(*place, &now) < 0)
        return -1;
    errno = ESTALE;
    return place->dir >= 0 && file_states_match(&now, expected) ? 0 : -1;
}

int fail_on_host(const char *verb, const char *path, struct error *err)
{
    return errno == ESTALE ? fail(err, "the host changed %s just now", path)
                           : fail_errno(err, "cannot %s %s", verb, path);
}

bool file_states_look_alike(const struct file_state *left, const struct file_state *right)
{
    return left->mode == right->mode && left->size == right->size &&
           left->modified == right->modified;
}

static int open_regular(struct place place, int access, struct stat *status)
{
    SCOPED_FD fd = fd_open_beneath(place.dir, place.name, access | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

int file_copy(struct place from, struct place to)
{
    struct stat status;
    SCOPED_FD source = open_regular(from, O_RDONLY, &status);
    SCOPED_FD copy =
        source < 0 ? -1 : openat(to.dir, to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return copy < 0 ? -1 : content_copy(source, copy, status.st_size);
}

int file_sync(struct place place)
{
    SCOPED_FD fd = open_regular(place, O_RDONLY, &(struct stat){0});
    return fd < 0 ? -1 : fsync(fd);
}

int file_overwrite(struct place from, struct place to, int heartbeat)
{
    struct stat status;
    struct stat old;
    SCOPED_WRITE_ACCESS access = write_access_take(to);
    SCOPED_FD source = open_regular(from, O_RDONLY, &status);
    SCOPED_FD target = source < 0 ? -1 : open_regular(to, O_WRONLY, &old);
    if (target >= 0 && old.st_ino == status.st_ino && old.st_dev == status.st_dev)
        return 0;
    if (target < 0 || ftruncate(target, 0) < 0)
        return -1;
    for (off_t at = 0; at < status.st_size; at += CHUNK_BYTES) {
        if (content_copy_part(source, target, at, MIN(at + CHUNK_BYTES, status.st_size)) < 0)
            return -1;
        (void)futimens(heartbeat, NULL);
    }
    return 0;
}

int file_set_state(struct place place, const struct file_state *state)
{
    int64_t modified = (int64_t)state->modified;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {modified / NS_PER_SECOND, modified % NS_PER_SECOND}};
    if (times[1].tv_nsec < 0) /* before 1970 */
        times[1] = (struct timespec){times[1].tv_sec - 1, times[1].tv_nsec + NS_PER_SECOND};
    struct file_state now;
    if (place_state(place, &now) < 0 ||
        (!S_ISLNK(state->mode) && now.mode != state->mode &&
         fchmodat(place.dir, place.name, state->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0))
        return -1;
    return now.modified == state->modified
               ? 0
               : utimensat(place.dir, place.name, times, AT_SYMLINK_NOFOLLOW);
}

struct write_access write_access_take(struct place place)
{
    struct stat status;
    bool is_opened = place_stat(place, &status) == 0 && status.st_mode &&
                     !(status.st_mode & S_IWUSR) &&
                     faccessat(place.dir, place.name, W_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0 &&
                     fchmodat(place.dir, place.name, (status.st_mode & ALLPERMS) | S_IWUSR,
                              AT_SYMLINK_NOFOLLOW) == 0;
    return (struct write_access){place, is_opened ? status.st_mode : 0};
}

void write_access_drop(struct write_access *access)
{
    int code = errno;
    if (access->mode)
        (void)!fchmodat(access->place.dir, access->place.name, access->mode & ALLPERMS,
                        AT_SYMLINK_NOFOLLOW);
    errno = code;
}

void draft_remove(struct place draft)
{
    int code = errno;
    if (unlinkat(draft.dir, draft.name, 0) < 0 && errno == EISDIR)
        (void)unlinkat(draft.dir, draft.name, AT_REMOVEDIR);
    errno = code;
}

static int commit_object(int made, int data, uint64_t object)
{
    int result = made < 0 ? -1 : renameat(data, OBJECT_DRAFT, data, journal_name("", object).text);
    draft_remove(
        (struct place){data, OBJECT_DRAFT}); /* renaming a link onto its twin leaves both */
    return result;
}

int object_link(struct place from, int data, uint64_t object)
{
    if (linkat(from.dir, from.name, data, journal_name("", object).text, 0) == 0)
        return 0;
    if (errno != EEXIST)
        return -1;
    draft_remove((struct place){data, OBJECT_DRAFT});
    return commit_object(linkat(from.dir, from.name, data, OBJECT_DRAFT, 0), data, object);
}

static int check_room(struct place from, int data)
{
    struct stat status;
    struct statvfs disk;
    if (place_stat(from, &status) < 0 || fstatvfs(data, &disk) < 0)
        return -1;
    uint64_t reserve =
        MIN((uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_SHARE, MAX_RESERVE_BYTES);
    uint64_t needed = (uint64_t)status.st_blocks * DEV_BSIZE + reserve;
    errno = ENOSPC;
    return disk.f_blocks == 0 || needed <= (uint64_t)disk.f_bavail * disk.f_frsize ? 0 : -1;
}

int object_copy(struct place from, int data, uint64_t object, bool syncs)
{
    struct place draft = {data, OBJECT_DRAFT};
    draft_remove(draft);
    bool has_failed =
        check_room(from, data) < 0 || file_copy(from, draft) < 0 || (syncs && file_sync(draft) < 0);
    return commit_object(has_failed ? -1 : 0, data, object);
}
