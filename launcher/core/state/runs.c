#include "launcher/core/state/runs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define CGROUPS_SUFFIX "." RUN_CGROUPS_FILE
#define PORTS_FILE "ports"
#define PORTS_FORMAT "astbox ports 1"

static bool is_removed(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

int run_dir_create(struct pool *pool, const char *state, const char *id, struct run_dir *dir,
                   struct error *err)
{
    enum {
        MOST_TRIES = 100
    };
    const char *path = pool_format(pool, "%s/runs/%s", state, id);
    /* Until it is locked, another launch may take it for a stale one and remove it. */
    for (int tries = 0; tries < MOST_TRIES && state_make_dirs(path) == 0; tries++) {
        SCOPED_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX) < 0) {
            error_set(err, ERROR_FAILED, errno, "cannot lock the folder %s", path);
            (void)rmdir(path);
            return -1;
        }
        if (fd >= 0 && !is_removed(fd)) {
            *dir = (struct run_dir){fd_take(&fd), path};
            return 0;
        }
    }
    return fail_errno(err, "cannot make the folder %s", path);
}

void run_dir_remove(struct run_dir *dir)
{
    if (dir->fd < 0)
        return;
    tree_empty(dir->fd);
    (void)rmdir(dir->path);
    fd_close(&dir->fd);
}

bool run_dir_has(const char *path, const char *file)
{
    SCOPED(pool_free) struct pool pool = {0};
    return access(path_join(&pool, path, file), F_OK) == 0;
}

int run_dir_write_ports(const struct run_dir *dir, const run_ports *ports)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings fields = {0};
    list_each(port, *ports)
        list_add(&pool, fields, pool_format(&pool, "%u %u", port->outside, port->inside));
    return fields_write(dir->fd, PORTS_FILE, PORTS_FORMAT, &(const strings *){&fields}, 1);
}

run_ports run_dir_read_ports(struct pool *pool, const char *path)
{
    strings fields = {0};
    run_ports ports = {0};
    if (fields_read(pool, AT_FDCWD, path_join(pool, path, PORTS_FILE), PORTS_FORMAT,
                    &(strings *){&fields}, 1) < 0)
        return ports;
    list_each(field, fields) {
        char *rest = NULL;
        uint16_t outside = (uint16_t)strtoul(*field, &rest, 10);
        list_add(pool, ports, (struct run_port){outside, (uint16_t)strtoul(rest, NULL, 10)});
    }
    return ports;
}

const char *quarantine_dir(struct pool *pool, const char *state, const char *id)
{
    return pool_format(pool, "%s/quarantine/%s", state, id);
}

/* The first release kept the list of cgroups as runs/ID.cgroups while it removed them. This moves
 * one that it left to where it is kept now, and returns the name of that directory. */
static const char *migrate_cgroups_file(struct pool *pool, int runs, const char *name)
{
    const char *id = pool_copy_n(pool, name, strcspn(name, "."));
    SCOPED_FD file = fd_open_beneath(runs, name, O_RDONLY);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0) {
        (void)mkdirat(runs, id, 0700);
        (void)renameat(runs, name, runs, path_join(pool, id, RUN_CGROUPS_FILE));
    }
    return id;
}

void runs_recover(const char *state, void (*recover)(void *data, const struct run_dir *dir),
                  void *data)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *runs = path_join(&pool, state, "runs");
    SCOPED_DIR listing = opendir(runs);
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        const char *id = entry->d_type == DT_REG && ends_with(entry->d_name, CGROUPS_SUFFIX)
                             ? migrate_cgroups_file(&pool, dirfd(listing), entry->d_name)
                             : entry->d_name;
        SCOPED_FD fd = fd_open_beneath(dirfd(listing), id, O_RDONLY | O_DIRECTORY);
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || is_removed(fd))
            continue;
        struct run_dir stale = {fd_take(&fd), path_join(&pool, runs, id)};
        recover(data, &stale);
        run_dir_remove(&stale);
    }
}
