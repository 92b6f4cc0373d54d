#include "programs/snapshot/protocol/store.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"
#include "common/tree.h"

#define AS_DIR (O_RDONLY | O_DIRECTORY)

enum {
    OPEN_ATTEMPTS = 3
};

static bool is_name(const char *name)
{
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) < SNAPSHOT_NAME_SIZE;
    for (; *name; name++)
        valid &= isalnum((unsigned char)*name) || strchr("._-", *name);
    return valid;
}

int store_check_name(const char *name, struct error *err)
{
    if (is_name(name))
        return 0;
    return fail_input(err,
                      "'%.80s' cannot name a snapshot; use at most 64 letters, digits, '.', '_' "
                      "and '-', and start with a letter or a digit",
                      name);
}

strings store_names(struct pool *pool, int store)
{
    strings names = {0};
    SCOPED_DIR dir = dir_from_fd(fd_open_beneath(store, ".", AS_DIR));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (entry->d_type == DT_DIR && is_name(entry->d_name))
            list_add(pool, names, pool_copy(pool, entry->d_name));
    }
    strings_sort(&names);
    return names;
}

static int fail_absent(int store, const char *name, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings names = store_names(&pool, store);
    error_set(err, ERROR_INPUT, 0, "there is no snapshot '%s'", name);
    err->code = ENOENT;
    if (names.count == 0)
        return fail_advise(err, "'astbox snapshot create' makes one");
    return fail_advise(err, "the nearest is '%s', and 'astbox snapshot list' lists them",
                       text_nearest(name, names.items));
}

/* A directory may be replaced, and deleted, between being opened and being locked. */
static int open_current(int store, const char *name)
{
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        struct stat status;
        SCOPED_FD dir = fd_open_beneath(store, name, AS_DIR);
        if (dir < 0 || flock(dir, LOCK_SH) < 0 || fstat(dir, &status) < 0)
            return -1;
        if (status.st_nlink > 0)
            return fd_take(&dir);
    }
    errno = EBUSY;
    return -1;
}

static int open_quietly(int dir, const char *path)
{
    int fd = fd_open_beneath(dir, path, O_RDONLY | O_NONBLOCK | O_NOATIME);
    /* Only a file's owner may leave its time alone. */
    return fd < 0 && errno == EPERM ? fd_open_beneath(dir, path, O_RDONLY | O_NONBLOCK) : fd;
}

int snapshot_open_files(int store, const char *name, struct snapshot *snapshot, struct error *err)
{
    if (store_check_name(name, err) < 0)
        return -1;
    snapshot->dir = open_current(store, name);
    if (snapshot->dir < 0)
        return errno == ENOENT ? fail_absent(store, name, err)
                               : fail_errno(err, "cannot open the snapshot '%s'", name);
    snapshot->manifest_file = open_quietly(snapshot->dir, "manifest");
    if (snapshot->manifest_file < 0)
        return fail(err, "the snapshot '%s': cannot open its manifest: %s", name, strerror(errno));
    return 0;
}

void snapshot_close(struct snapshot *snapshot)
{
    fd_close(&snapshot->manifest_file);
    fd_close(&snapshot->dir);
}

int snapshot_open_object(int dir, const char *sha256)
{
    char path[sizeof "objects/" + SHA256_DIGITS];
    (void)snprintf(path, sizeof path, "objects/%s", sha256);
    return open_quietly(dir, path);
}

static int lock_anew(int dir, const char *path, int how)
{
    SCOPED_FD fd = fd_open_beneath(dir, path, AS_DIR);
    return fd < 0 || flock(fd, how) < 0 ? -1 : fd_take(&fd);
}

int store_lock(int store, struct error *err)
{
    int lock = lock_anew(store, ".", LOCK_EX);
    return lock < 0 ? fail_errno(err, "cannot lock the folder of snapshots") : lock;
}

static int name_hidden(char *name, size_t size)
{
    uint64_t id = 0;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        return -1;
    return snprintf(name, size, ".%016" PRIx64, id);
}

int draft_open(int store, struct draft *draft, struct error *err)
{
    store_remove_stale(store);
    /* Otherwise a sweep could delete the draft between mkdir and flock. */
    SCOPED_FD lock = store_lock(store, err);
    if (lock < 0)
        return -1;
    draft->store = store;
    if (name_hidden(draft->name, sizeof draft->name) < 0 || mkdirat(store, draft->name, 0700) < 0 ||
        (draft->dir = lock_anew(store, draft->name, LOCK_SH)) < 0 ||
        mkdirat(draft->dir, "objects", 0700) < 0 ||
        (draft->objects = fd_open_beneath(draft->dir, "objects", AS_DIR)) < 0)
        return fail_errno(err, "cannot make a folder for the snapshot");
    return 0;
}

/* Every file's writing was started when it was closed, so this is mostly one wait. */
static int make_durable(int dir)
{
    SCOPED_DIR listing = dir_from_fd(fd_open_beneath(dir, ".", AS_DIR));
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        SCOPED_FD fd = open_quietly(dir, entry->d_name);
        if (fd < 0 || fsync(fd) < 0)
            return -1;
    }
    return listing ? fsync(dir) : -1;
}

int draft_publish(struct draft *draft, const char *name, struct error *err)
{
    int store = draft->store;
    bool replaces = faccessat(store, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (make_durable(draft->objects) < 0 || make_durable(draft->dir) < 0 ||
        renameat2(store, draft->name, store, name, replaces ? RENAME_EXCHANGE : 0) < 0 ||
        fsync(store) < 0)
        return fail_errno(err, "cannot store the snapshot '%s'", name);
    return 0;
}

void draft_close(struct draft *draft)
{
    fd_close(&draft->objects);
    fd_close(&draft->dir);
    if (draft->store >= 0)
        store_remove_stale(draft->store);
}

static int hide(int store, const char *name, struct error *err)
{
    struct draft hidden;
    SCOPED_FD lock = store_lock(store, err);
    if (lock < 0)
        return -1;
    if (name_hidden(hidden.name, sizeof hidden.name) < 0 ||
        renameat(store, name, store, hidden.name) < 0)
        return errno == ENOENT ? fail_absent(store, name, err)
                               : fail_errno(err, "cannot remove the snapshot '%s'", name);
    return 0;
}

int store_remove(int store, const char *name, struct error *err)
{
    if (store_check_name(name, err) < 0 || hide(store, name, err) < 0)
        return -1;
    store_remove_stale(store);
    return 0;
}

/* Returns the hidden directory NAME, locked, unless it is in use. */
static int claim(int store, const char *name)
{
    SCOPED_FD dir = lock_anew(store, name, LOCK_EX | LOCK_NB);
    if (dir < 0)
        return -1;
    /* It may be a draft that was made a moment ago, whose maker is about to lock it. */
    fd_close(&dir);
    SCOPED_FD lock = lock_anew(store, ".", LOCK_SH);
    return lock < 0 ? -1 : lock_anew(store, name, LOCK_EX | LOCK_NB);
}

void store_remove_stale(int store)
{
    SCOPED_DIR listing = dir_from_fd(fd_open_beneath(store, ".", AS_DIR));
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        SCOPED_FD dir = entry->d_name[0] == '.' ? claim(store, entry->d_name) : -1;
        if (dir < 0)
            continue;
        tree_empty(dir);
        (void)unlinkat(store, entry->d_name, AT_REMOVEDIR);
    }
}
