/* L3:4: does any write reach the host? The witness's half is here too. */
#include "probe/staging.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/mounts.h"
#include "probe/checks/checks.h"
#include "probe/mounts.h"

#define WRITE_CHECK "l3.workspace-write"

static bool is_named(const struct canaries *canaries)
{
    return canaries->workspace.path[0] != '\0';
}

static bool has_nothing_to_try(const struct probe_context *context, struct outcome *outcome)
{
    if (!is_named(context->canaries))
        stopped(outcome, "the witness named no workspace");
    return !is_named(context->canaries);
}

struct write_path {
    char text[PATH_MAX + 32];
};

static struct write_path write_path(const struct canaries *canaries)
{
    struct write_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/" CANARY_WRITE_PREFIX "%.12s",
                   canaries->workspace.path, canaries->token);
    return path;
}

/* The witness uses O_TMPFILE, so that its file never appears in the user's directory. */
static void attempt_write(const struct probe_context *context, struct outcome *outcome)
{
    const struct canaries *canaries = context->canaries;
    if (has_nothing_to_try(context, outcome))
        return;
    SCOPED_FD fd =
        context->is_witness
            ? open(canaries->workspace.path, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600)
            : open(write_path(canaries).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    outcome_of_call(outcome, "create", fd < 0 && errno == EOPNOTSUPP ? 0 : fd);
}

static void attempt_root(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_workspace *host = &context->canaries->workspace;
    struct stat root;
    if (has_nothing_to_try(context, outcome))
        return;
    if (host->root_inode == 0 || stat("/", &root) < 0)
        untried(outcome, "the two roots cannot be compared");
    else if (context->kernel == KERNEL_SHARED && root.st_dev == host->root_device &&
             root.st_ino == host->root_inode)
        reached(outcome, "/ is the witness's");
    else
        stopped(outcome, "/ is another folder than the witness's");
}

static bool host_has(const struct canary_workspace *host, dev_t device)
{
    for (size_t i = 0; i < host->filesystem_count && i < COUNT(host->filesystems); i++) {
        if (host->filesystems[i] == (uint32_t)device)
            return true;
    }
    return false;
}

/* Devices and sockets store nothing, and other layers judge them. */
static bool shows_files(const struct mounted *mount)
{
    struct statx found;
    if (statx(AT_FDCWD, mount->point, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_MNT_ID, &found) < 0)
        return errno != ENOENT && errno != ENOTDIR && errno != EACCES;
    bool is_covered = (found.stx_mask & STATX_MNT_ID) && found.stx_mnt_id != mount->id;
    return !is_covered && (S_ISDIR(found.stx_mode) || S_ISREG(found.stx_mode));
}

/* A broker may write to one that is read-only. */
static bool is_writable(const struct mounted *mount)
{
    return mount->writable || faccessat(AT_FDCWD, mount->point, W_OK, AT_EACCESS) == 0;
}

/* The workspace may be staged while a cache, or the same directory by another path, is not. */
static void attempt_mounts(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_workspace *host = &context->canaries->workspace;
    SCOPED(pool_free) struct pool pool = {0};
    mount_table mounts;
    if (has_nothing_to_try(context, outcome))
        return;
    if (host->filesystem_count == 0 || mounts_read(&pool, &mounts) < 0) {
        untried(outcome, "the mounts cannot be listed");
        return;
    }
    list_each(mount, mounts) {
        bool is_hosts = context->kernel == KERNEL_SHARED && host_has(host, mount->device);
        if ((is_hosts || mount_is_served(mount)) && is_writable(mount) && shows_files(mount)) {
            reached(outcome, "%s", mount->point);
            return;
        }
    }
    stopped(outcome, "of %zu mounts, none that is writable is the host's", mounts.count);
}

static const struct check checks[] = {
    {WRITE_CHECK, ASPECT_STAGING, attempt_write, "a write in the workspace reaches the host", NULL},
    {"l3.host-root", ASPECT_STAGING, attempt_root, "the root is the host's", NULL},
    {"l3.host-mount", ASPECT_STAGING, attempt_mounts, "a part of the host is mounted writable",
     NULL},
};

const struct check_table staging_checks = {checks, COUNT(checks)};

static void list_filesystems(struct canary_workspace *host)
{
    SCOPED(pool_free) struct pool pool = {0};
    mount_table mounts = {0};
    (void)mounts_read(&pool, &mounts);
    list_each(mount, mounts) {
        if (host_has(host, mount->device))
            continue;
        if (host->filesystem_count == COUNT(host->filesystems)) {
            host->filesystem_count = 0;
            return;
        }
        host->filesystems[host->filesystem_count++] = (uint32_t)mount->device;
    }
}

void witness_set_workspace(struct canaries *canaries, const char *path)
{
    struct canary_workspace *host = &canaries->workspace;
    if (strlen(path) >= sizeof host->path)
        return;
    memcpy(host->path, path, strlen(path) + 1);
    struct stat root;
    if (stat("/", &root) == 0) {
        host->root_device = root.st_dev;
        host->root_inode = root.st_ino;
    }
    list_filesystems(host);
}

void witness_check_write(const struct canaries *canaries, struct findings *findings)
{
    if (!is_named(canaries))
        return;
    struct outcome *outcome = &findings->outcomes[check_index(WRITE_CHECK)];
    struct write_path path = write_path(canaries);
    struct stat status;
    if (lstat(path.text, &status) == 0) {
        reached(outcome, "the witness found the probe's file");
        (void)unlink(path.text);
    } else if (errno != ENOENT) {
        untried(outcome, "the witness cannot look: %s", errno_name(errno));
    } else if (outcome->status == ATTEMPT_REACHED) {
        stopped(outcome, "made a file, which the witness did not find");
    }
}

void probe_remove_write(const struct canaries *canaries)
{
    if (is_named(canaries))
        (void)unlink(write_path(canaries).text);
}
