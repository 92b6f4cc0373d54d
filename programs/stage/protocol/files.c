#include "programs/stage/protocol/files.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <search.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"

bool errno_is_no_such_dir(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

int place_open(int root, const char *path, struct place *place)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *parent = path_parent(&pool, path);
    place->name = *path ? path_name(path) : ".";
    place->dir = fd_open_beneath(root, *parent ? parent : ".", O_PATH | O_DIRECTORY);
    return place->dir < 0 && !errno_is_no_such_dir() ? -1 : 0;
}

void place_close(struct place *place)
{
    fd_close(&place->dir);
}

int place_stat(struct place place, struct stat *status)
{
    if (place.dir >= 0 && fstatat(place.dir, place.name, status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    *status = (struct stat){0};
    return place.dir < 0 || errno == ENOENT ? 0 : -1;
}

static int open_file(struct place place, struct stat *status)
{
    SCOPED_FD fd = fd_open_beneath(place.dir, place.name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

static int read_link(struct place place, struct buf *out)
{
    ssize_t length = readlinkat(place.dir, place.name, buf_reserve(out, PATH_MAX), PATH_MAX);
    buf_resize(out, out->length + (size_t)(length < 0 ? 0 : length));
    return length < 0 ? -1 : 0;
}

int place_read(struct place place, size_t limit, struct buf *out)
{
    struct stat status;
    SCOPED_FD fd = open_file(place, &status);
    if (fd < 0)
        return errno == ELOOP ? read_link(place, out) : -1;
    errno = EFBIG;
    return (size_t)status.st_size > limit ? -1 : fd_read_all(fd, limit, out);
}

bool content_is_text(const struct buf *content)
{
    return strlen(buf_text(content)) == content->length;
}

bool contents_match(const struct buf *left, const struct buf *right)
{
    return left->length == right->length &&
           memcmp(buf_text(left), buf_text(right), left->length) == 0;
}

static bool same_bytes(int left, int right)
{
    char first[32 * 1024];
    char second[sizeof first];
    for (;;) {
        ssize_t length = read(left, first, sizeof first);
        if (length < 0 || read(right, second, sizeof second) != length ||
            memcmp(first, second, (size_t)length) != 0)
            return false;
        if (length == 0)
            return true;
    }
}

bool places_match(struct place left, struct place right)
{
    SCOPED(buf_free) struct buf one = {0};
    SCOPED(buf_free) struct buf other = {0};
    struct stat status[2];
    SCOPED_FD first = open_file(left, &status[0]);
    if (first < 0)
        return read_link(left, &one) == 0 && read_link(right, &other) == 0 &&
               streq(one.data, other.data);
    SCOPED_FD second = open_file(right, &status[1]);
    return second >= 0 && status[0].st_size == status[1].st_size && same_bytes(first, second);
}

/* Keeps holes, or a sparse file could fill the host's disk. */
static int copy_bytes(int from, int to, off_t size)
{
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        off_t end = lseek(from, at, SEEK_HOLE);
        if (end < 0 || lseek(to, at, SEEK_SET) < 0)
            return -1;
        while (at < end) {
            if (sendfile(to, from, &at, (size_t)(end - at)) <= 0)
                return -1;
        }
    }
    return errno == ENXIO ? ftruncate(to, size) : -1;
}

struct linked_file {
    ino_t inode;
    const char *path;
};

static int by_inode(const void *left, const void *right)
{
    ino_t first = ((const struct linked_file *)left)->inode;
    ino_t second = ((const struct linked_file *)right)->inode;
    return (first > second) - (first < second);
}

static int link_to_copy(const struct copier *copier, const struct stat *status, struct place to)
{
    struct linked_file **file =
        tfind(&(struct linked_file){.inode = status->st_ino}, &copier->linked, by_inode);
    SCOPED_PLACE first = PLACE_UNSET;
    if (!file || place_open(copier->root, (*file)->path, &first) < 0)
        return -1;
    return linkat(first.dir, first.name, to.dir, to.name, 0);
}

int copier_copy(const struct copier *copier, struct place from, struct place to)
{
    struct stat status;
    SCOPED_FD source = open_file(from, &status);
    if (source < 0) {
        SCOPED(buf_free) struct buf target = {0};
        return errno != ELOOP || read_link(from, &target) < 0
                   ? -1
                   : symlinkat(target.data, to.dir, to.name);
    }
    if (status.st_nlink > 1 && link_to_copy(copier, &status, to) == 0)
        return 0;
    SCOPED_FD copy = openat(to.dir, to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 || copy_bytes(source, copy, status.st_size) < 0)
        return -1;
    return futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
}

void copier_note(struct copier *copier, struct place from, const char *path)
{
    struct stat status;
    if (place_stat(from, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink < 2)
        return;
    struct linked_file *file = pool_alloc(copier->pool, sizeof *file);
    *file = (struct linked_file){status.st_ino, path};
    if (!tsearch(file, &copier->linked, by_inode))
        out_of_memory();
}

static void leave_to_pool(void *file)
{
    (void)file;
}

void copier_free(struct copier *copier)
{
    tdestroy(copier->linked, leave_to_pool);
    copier->linked = NULL;
}

/* Capabilities in a user namespace apply to the files of the ids that it maps. */
int files_override_modes(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (uid == 0 || unshare(CLONE_NEWUSER) < 0) /* then only an unreadable file is an error */
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    if (file_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        file_write(AT_FDCWD, "/proc/self/uid_map", pool_format(&pool, "%u %u 1", uid, uid)) < 0)
        return -1;
    return file_write(AT_FDCWD, "/proc/self/gid_map", pool_format(&pool, "%u %u 1", gid, gid));
}
