#include "launcher/modules/rules/scanner.h"

#include <fcntl.h>

#include "common/channel.h"
#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/path.h"
#include "common/protected.h"

enum {
    MAX_MISSES = 4096
};

int paths_helper_start(struct paths_helper *helper, bool is_watcher, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    int root = helper->request.root;
    const int keep[] = {root == AT_FDCWD ? -1 : root, is_watcher ? helper->request.inotify : -1};
    struct helper_request request = {
        .name = is_watcher ? "astbox-watch" : "astbox-paths",
        .confinement = CONFINE_INSPECT,
        .main = is_watcher ? paths_watcher_main : paths_scanner_main,
        .data = &helper->request,
        .keep = keep,
        .keep_count = COUNT(keep),
    };
    list_each(top, helper->request.tops)
        list_add(&pool, request.access.listable,
                 root == AT_FDCWD ? *top : pool_format(&pool, "/proc/self/fd/%d%s", root, *top));
    return helper_start(&request, &helper->process, err);
}

/* A top may itself lie beneath a path that is passed over, as a grant in a read-only workspace. */
static bool is_searched(const struct paths_request *request, const char *path)
{
    list_each(top, request->tops) {
        bool is_passed = false;
        list_each(passed, request->passed)
            is_passed |= path_within(*passed, *top) && path_within(path, *passed);
        if (path_within(path, *top) && !is_passed)
            return true;
    }
    return false;
}

static bool is_valid(const struct paths_request *request, const struct path_record *record,
                     const char **reason)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = record->path;
    if (record->kind >= PATH_DONE)
        return record->kind == PATH_DONE;
    if (!memchr(path, '\0', sizeof record->path) || !path_is_plain(path) ||
        !is_searched(request, path))
        return false;
    if (record->kind != PATH_FOUND)
        return true;
    *reason = protected_entry_reason(path_name(path_parent(&pool, path)), path_name(path),
                                     record->is_link);
    return *reason && !strings_contain(&request->tops, path);
}

int paths_helper_receive(struct paths_helper *helper, int64_t deadline_ms,
                         struct path_record *record, const char **reason, struct error *err)
{
    int channel = helper->process.channel;
    int64_t left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
    errno = ETIMEDOUT;
    if (left_ms < 0 || !fd_wait(channel, POLLIN, (int)left_ms) ||
        channel_receive(channel, record, sizeof *record) < 0)
        return fail_errno(err, "no answer from %s", helper->process.name);
    errno = EBADMSG;
    return is_valid(&helper->request, record, reason)
               ? 0
               : fail_errno(err, "%s named a path that it should not have", helper->process.name);
}

int paths_helper_fail(struct paths_helper *helper, struct error *err)
{
    int status = helper_kill(&helper->process);
    return err->code == EPIPE ? helper_explain(&helper->process, status, err) : -1;
}

/* Fails if the path cannot be inspected. One that has gone, or is no link after all, is ignored. */
static int pass_on(const struct path_scan *scan, const struct path_record *record)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *parent = path_parent(&pool, record->path);
    const char *name = path_name(record->path);
    SCOPED_FD dir = fd_open_beneath(scan->request.root, parent, O_PATH | O_DIRECTORY);
    struct stat status;
    if (dir < 0 || checked_lstat_at(dir, name, &status) < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    if (protected_entry_reason(path_name(parent), name, S_ISLNK(status.st_mode)))
        scan->found(scan->data, record->path);
    return 0;
}

int paths_scan(const struct path_scan *scan, struct error *err)
{
    struct paths_helper helper = {.request = scan->request};
    if (scan->request.tops.count == 0)
        return 0;
    if (paths_helper_start(&helper, false, err) < 0)
        return -1;
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + PATHS_SCAN_SECONDS * 1000L;
    for (int misses = 0; misses < MAX_MISSES;) {
        struct path_record record;
        const char *reason = NULL;
        if (paths_helper_receive(&helper, deadline_ms, &record, &reason, err) < 0)
            return paths_helper_fail(&helper, err);
        if (record.kind == PATH_DONE) {
            (void)helper_kill(&helper.process);
            return 0;
        }
        if (record.kind == PATH_FOUND && pass_on(scan, &record) == 0)
            continue;
        scan->missed(scan->data, record.path, record.kind == PATH_FOUND ? errno : record.code);
        misses++;
    }
    (void)helper_kill(&helper.process);
    return fail(err, "over %d directories cannot be read", MAX_MISSES);
}
