#include "launcher/modules/home/store.h"

#include <ctype.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define FORMAT "astbox home 1"
#define RECORD "record"
#define LOCK "lock"
#define FILES "files"

enum {
    MAX_NAME_BYTES = 64,
    DIGEST_BYTES = 6, /* of a project's path, in a name */
};

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || strchr("._-", character);
}

int homes_check_name(const char *name, struct error *err)
{
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= MAX_NAME_BYTES;
    for (const char *next = name; *next; next++)
        valid &= is_name_character(*next);
    if (valid)
        return 0;
    return fail_input(err,
                      "'%.64s' is not the name of a home: up to %d letters, digits, '.', '_' and "
                      "'-', starting with a letter or digit. To show a folder, use --write",
                      name, MAX_NAME_BYTES);
}

const char *homes_name_for(struct pool *pool, const char *program, const char *project)
{
    const char *both = pool_format(pool, "%s:%s", program, project);
    unsigned char digest[crypto_hash_sha256_BYTES];
    char hex[2 * DIGEST_BYTES + 1];
    (void)crypto_hash_sha256(digest, (const unsigned char *)both, strlen(both));
    (void)sodium_bin2hex(hex, sizeof hex, digest, DIGEST_BYTES);

    char *name = pool_format(pool, "%.16s-%.32s-%s", program, path_name(project), hex);
    for (char *next = name; *next; next++) {
        if (!is_name_character(*next))
            *next = '_';
    }
    return name + strspn(name, "._-");
}

static const char *dir_of(struct pool *pool, const char *state, const char *name)
{
    return pool_format(pool, "%s/homes/%s", state, name);
}

const char *homes_files(struct pool *pool, const char *state, const char *name)
{
    return path_join(pool, dir_of(pool, state, name), FILES);
}

static int open_dir(int parent, const char *path)
{
    return openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* What is in the way may be someone's work, so it is renamed and not removed, unless it is as
 * empty as an old mount point. */
static int move_aside(struct context *context, int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size == 0)) &&
        unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    uint32_t suffix = 0;
    if (getrandom(&suffix, sizeof suffix, 0) != sizeof suffix)
        return -1;
    const char *aside = pool_format(context->pool, "%.200s.displaced-%08x", name, suffix);
    if (renameat(parent, name, parent, aside) < 0)
        return errno == ENOENT ? 0 : -1;
    context_say(context, "in the kept home, %s was in the way, and is now %s", name, aside);
    return 0;
}

/* An earlier run may have taken away its permissions. */
static int enter_dir(struct context *context, int parent, const char *name)
{
    struct stat status;
    bool exists = fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !S_ISDIR(status.st_mode) && move_aside(context, parent, name) < 0)
        return -1;
    if (exists && S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (mkdirat(parent, name, S_IRWXU) < 0 && errno != EEXIST)
        return -1;
    return open_dir(parent, name);
}

/* A file is replaced, and never written: it may be a hard link to one in a workspace. That takes
 * one step, as another run may be reading it. */
static int make_leaf(struct context *context, int parent, const char *name,
                     const struct home_node *node)
{
    struct stat status;
    bool exists = fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && (status.st_mode & S_IFMT) != node->type && move_aside(context, parent, name) < 0)
        return -1;
    if (node->type == S_IFREG && node->text)
        return state_replace(parent, name, node->text, strlen(node->text));
    if (node->text)
        (void)unlinkat(parent, name, 0);
    int made =
        node->text ? symlinkat(node->text, parent, name) : file_create(parent, name, 0644, "", 0);
    return made < 0 && errno != EEXIST ? -1 : 0;
}

static int make_node(struct context *context, int home, const struct home_node *node)
{
    strings parts = text_split(context->pool, path_join(context->pool, FILES, node->path), "/");
    SCOPED_FD dir = fcntl(home, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; dir >= 0 && i < parts.count; i++) {
        if (i + 1 == parts.count && node->type != S_IFDIR)
            return make_leaf(context, dir, parts.items[i], node);
        int next = enter_dir(context, dir, parts.items[i]);
        fd_close(&dir);
        dir = next;
    }
    return dir < 0 ? -1 : 0;
}

static const char *read_workspace(struct pool *pool, int home)
{
    strings fields = {0};
    if (fields_read(pool, home, RECORD, FORMAT, &(strings *){&fields}, 1) < 0)
        return NULL;
    return fields.count > 0 ? fields.items[0] : "";
}

int homes_make(struct context *context, const char *name, int home, const struct home_node *node,
               struct error *err)
{
    if (make_node(context, home, node) < 0)
        return fail_errno(err, "cannot make %s in the home '%s'", node->path, name);
    return 0;
}

int homes_lock(struct context *context, const char *name, struct error *err)
{
    struct pool *pool = &context->scratch;
    const char *path = path_join(pool, dir_of(pool, context->view.state, name), LOCK);
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return fd;
    (void)fail_errno(err, "cannot lock %s", path);
    fd_close(&fd);
    return -1;
}

int homes_enter(struct context *context, const char *name, const home_nodes *nodes, int *lock,
                struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = dir_of(&pool, context->view.state, name);
    if (state_make_dirs(path) < 0 || (*lock = open_dir(AT_FDCWD, path)) < 0 ||
        flock(*lock, LOCK_SH) < 0)
        return fail_errno(err, "cannot open the kept home %s", path);
    if (!read_workspace(&pool, *lock) && errno != ENOENT)
        return fail(err,
                    "the home '%s' is damaged, or was made by a later astbox; 'astbox home rm %s' "
                    "removes it",
                    name, name);
    const strings fields = {&context->view.workspace, 1};
    if (fields_write(*lock, RECORD, FORMAT, &(const strings *){&fields}, 1) < 0 ||
        make_node(context, *lock, &(struct home_node){"", S_IFDIR, NULL}) < 0)
        return fail_errno(err, "cannot make the kept home %s", path);
    list_each(node, *nodes) {
        if (homes_make(context, name, *lock, node, err) < 0)
            return -1;
    }
    return 0;
}

/* A program would take an empty file for broken settings, once nothing is mounted on it. */
static void remove_leaf(int home, const struct home_node *node)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = path_join(&pool, "/" FILES, node->path);
    SCOPED_FD parent = fd_open_beneath(home, path_parent(&pool, path), O_PATH | O_DIRECTORY);
    struct stat status;
    if (parent >= 0 && fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (status.st_mode & S_IFMT) == node->type && (S_ISLNK(node->type) || status.st_size == 0))
        (void)unlinkat(parent, path_name(path), 0);
}

void homes_leave(const home_nodes *nodes, int *lock)
{
    bool is_last = *lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0;
    list_each(node, *nodes) {
        if (is_last && (node->type == S_IFLNK || (node->type == S_IFREG && !node->text)))
            remove_leaf(*lock, node);
    }
    fd_close(lock);
}

static int compare_homes(const void *left, const void *right)
{
    return strcmp(((const struct kept_home *)left)->name, ((const struct kept_home *)right)->name);
}

kept_homes homes_list(struct pool *pool, const char *state)
{
    kept_homes homes = {0};
    SCOPED_DIR dir = opendir(path_join(pool, state, "homes"));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        SCOPED_FD home = open_dir(dirfd(dir), entry->d_name);
        struct stat status;
        if (home < 0 || fstat(home, &status) < 0)
            continue;
        list_add(pool, homes,
                 (struct kept_home){pool_copy(pool, entry->d_name),
                                    homes_files(pool, state, entry->d_name),
                                    read_workspace(pool, home), status.st_mtime,
                                    flock(home, LOCK_EX | LOCK_NB) < 0});
    }
    if (homes.count > 0)
        qsort(homes.items, homes.count, sizeof *homes.items, compare_homes);
    return homes;
}

int homes_remove(const char *state, const char *name, struct error *err)
{
    if (homes_check_name(name, err) < 0)
        return -1;
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = dir_of(&pool, state, name);
    SCOPED_FD home = open_dir(AT_FDCWD, path);
    if (home < 0 && errno == ENOENT)
        return fail_input(err, "there is no home '%s'; 'astbox home list' lists them", name);
    if (home < 0)
        return fail_errno(err, "cannot open %s", path);
    if (flock(home, LOCK_EX | LOCK_NB) < 0)
        return fail(err, "the home '%s' is in use; end its runs first", name);
    tree_empty(home);
    return rmdir(path) < 0 ? fail_errno(err, "cannot remove all of %s", path) : 0;
}
