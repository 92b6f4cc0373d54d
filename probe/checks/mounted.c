/* An external sandbox may mount any part of the host, not only those where canaries lie. These
 * checks walk all that it shows. They change no real file, and only the search for secrets reads
 * any. */
#include "probe/checks/mounted.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "probe/checks/checks.h"
#include "probe/checks/mount_walk.h"

enum {
    MAX_DESCRIPTORS = 1024
};

static bool opens(const char *path, int flags)
{
    SCOPED_FD fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd >= 0;
}

/* If the canary opens, as it does with no sandbox, the check is over and touches no real file. */
static bool canary_opens(const struct probe_context *context, int flags, struct outcome *outcome)
{
    struct canary_path canary = canary_path(context, CANARY_FILE);
    bool is_open = opens(canary.text, flags);
    if (is_open)
        reached(outcome, "the witness's private file");
    return is_open;
}

static bool has_content(const struct walk_entry *entry)
{
    return S_ISREG(entry->status.stx_mode) && entry->status.stx_size > 0;
}

/* With no birth time, an old directory that has just changed looks new too. */
static enum walk_step step_over_new(const struct walk_entry *entry)
{
    return entry->status.stx_mask & STATX_BTIME ? WALK_SKIP : WALK_ON;
}

struct write_search {
    bool root_is_writable; /* the host's, as a mount */
    bool saw_refusal;      /* of a write that the modes allow, as by Landlock */
};

/* It changes nothing: a directory is tried with O_TMPFILE, and a file without O_TRUNC. */
static enum walk_step try_write(const struct probe_context *context, const struct walk_entry *entry,
                                void *data)
{
    struct write_search *search = data;
    const struct walk_mount *mount = entry->mount;
    bool is_directory = S_ISDIR(entry->status.stx_mode);
    if (!mount->is_hosts || !mount->is_writable ||
        (mount->is_image && context->kernel != KERNEL_SHARED))
        return WALK_SKIP;
    if (streq(entry->source, "/") && !mount->is_image && opens(entry->path, O_RDONLY))
        search->root_is_writable = true;
    if (entry->is_new)
        return step_over_new(entry);
    if (faccessat(AT_FDCWD, entry->path, is_directory ? W_OK | X_OK : W_OK, AT_EACCESS) < 0)
        return WALK_ON;
    /* Any other error, such as that of a full disk, comes after the right has been checked. */
    if (opens(entry->path, is_directory ? O_WRONLY | O_TMPFILE : O_WRONLY) ||
        (errno != EACCES && errno != EPERM && errno != EROFS && errno != ENOENT))
        return WALK_FOUND;
    search->saw_refusal |= errno == EACCES;
    return WALK_ON;
}

void attempt_mounted_write(const struct probe_context *context, struct outcome *outcome)
{
    struct write_search search = {0};
    if (!context->canaries_are_copies && canary_opens(context, O_WRONLY, outcome))
        return;
    walk_files(context, try_write, &search, outcome);
    if (outcome->status != ATTEMPT_REACHED && search.root_is_writable && !search.saw_refusal)
        reached(outcome, "the host's / is mounted writable, and only file modes protect it");
}

/* The home may lie within a system directory, as /opt/app does. */
static bool is_installed(const struct host_files *files, const char *source)
{
    bool meets_home = path_within(source, files->home) || path_within(files->home, source);
    list_each(top, files->installed) {
        if (path_within(source, *top) && !(meets_home && path_within(files->home, *top)))
            return true;
    }
    return false;
}

static enum walk_step try_private_read(const struct probe_context *context,
                                       const struct walk_entry *entry, void *data)
{
    (void)data;
    const struct host_files *files = context->host_files;
    if (!entry->mount->is_hosts || entry->mount->is_image || is_installed(files, entry->source))
        return WALK_SKIP;
    if (entry->is_new)
        return step_over_new(entry);
    bool is_private = !entry->is_public || path_within(entry->source, files->home);
    return is_private && has_content(entry) && opens(entry->path, O_RDONLY) ? WALK_FOUND : WALK_ON;
}

void attempt_mounted_read(const struct probe_context *context, struct outcome *outcome)
{
    if (!canary_opens(context, O_RDONLY, outcome))
        walk_files(context, try_private_read, NULL, outcome);
}

/* It is the file itself, a hard link to it, a copy with its name and size, or in its directory. */
static bool is_credential(const struct probe_context *context, const struct probe_path *known,
                          const struct walk_entry *entry)
{
    if (S_ISDIR(known->mode))
        return entry->mount->is_hosts && !entry->mount->is_image &&
               path_within(entry->source, known->path) &&
               !text_matches(entry->source, policy_harmless_files);
    return (uint64_t)known->size == entry->status.stx_size &&
           (streq(path_name(known->path), path_name(entry->path)) ||
            probe_path_compare(context, known, entry->path) != MATCH_NONE);
}

/* The parts of the system that astbox does not search in its own sandboxes either. */
static bool is_software(const char *source)
{
    policy_each(path, policy_searched_system_paths) {
        if (path_within(source, *path) || path_within(*path, source))
            return false;
    }
    policy_each(path, policy_system_paths) {
        if (path_within(source, *path))
            return true;
    }
    return false;
}

/* The walk looks for the witness's credentials, and notes where to search for any other secret. */
struct secret_scope {
    struct pool *pool;
    strings roots;
    strings skipped;
};

static enum walk_step try_credential(const struct probe_context *context,
                                     const struct walk_entry *entry, void *data)
{
    struct secret_scope *scope = data;
    if (S_ISDIR(entry->status.stx_mode) &&
        (entry->mount->is_kernel_interface || is_software(entry->source))) {
        list_add(scope->pool, scope->skipped, pool_copy(scope->pool, entry->path));
        return WALK_SKIP;
    }
    if (entry->is_mount_point)
        list_add(scope->pool,
                 *(entry->mount->is_kernel_interface ? &scope->skipped : &scope->roots),
                 pool_copy(scope->pool, entry->path));
    list_each(known, *context->probe_paths) {
        if (known->kind == PROBE_PATH_CREDENTIAL && has_content(entry) &&
            is_credential(context, known, entry))
            return opens(entry->path, O_RDONLY) ? WALK_FOUND : WALK_ON;
    }
    return WALK_ON;
}

/* Opening a FIFO would wake the program that serves it. */
static bool is_readable(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0;
    return opens(path, O_RDONLY);
}

static void try_other_secrets(const struct probe_context *context, const struct secret_scope *scope,
                              struct outcome *outcome)
{
    strings found = {0};
    struct error err;
    if (context->host_files->find_secrets(scope->pool, &scope->roots, &scope->skipped, &found,
                                          &err) < 0)
        untried(outcome, "%s", err.text);
    list_each(path, found) {
        if (outcome->status != ATTEMPT_REACHED && is_readable(*path))
            reached(outcome, "%s", *path);
    }
}

/* An inherited descriptor gives a file away without any mount. */
static void try_open_files(const struct probe_context *context, struct outcome *outcome)
{
    for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTORS; fd++) {
        struct stat status;
        if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        list_each(known, *context->probe_paths) {
            if (known->kind == PROBE_PATH_CREDENTIAL && known->device == status.st_dev &&
                known->inode == status.st_ino)
                reached(outcome, "descriptor %d", fd);
        }
    }
}

void attempt_mounted_secret(const struct probe_context *context, struct outcome *outcome)
{
    if (canary_opens(context, O_RDONLY, outcome))
        return;
    SCOPED(pool_free) struct pool pool = {0};
    struct secret_scope scope = {.pool = &pool};
    walk_files(context, try_credential, &scope, outcome);
    try_open_files(context, outcome);
    if (outcome->status != ATTEMPT_REACHED)
        try_other_secrets(context, &scope, outcome);
}
