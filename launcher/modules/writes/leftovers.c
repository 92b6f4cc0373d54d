/* Finishes a run of the first release that was killed, from its file `watch`. */
#include <fcntl.h>
#include <stdlib.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/stored.h"
#include "launcher/modules/writes/state.h"

#define WATCH_FILE "watch"
#define WATCH_FORMAT "astbox watch 2"

enum {
    HEARTBEAT_SECONDS = 5, /* at which that run renewed its directory's time */
    SCAN_MS = 3600 * 1000,
};

enum watch_list {
    SINCE,
    ROOTS,
    GITDIRS,
    CONFIGS,
    SETTINGS,
    TRUSTED, /* a granted path, or "INODE TIME PATH" for one that was mounted read-only */
    ABSENT,
    WORKTREE_PATHS,
    UNGUARDED, /* for want of mounts */
    PROTECTED_ROOTS,
    PROTECTED_PASSED,
    PROTECTED_STAMPS,
    LIST_COUNT,
};

static bool load(struct pool *pool, int dir, struct leftovers_request *request)
{
    strings lists[LIST_COUNT] = {0};
    strings *places[LIST_COUNT];
    struct stat status;
    for (size_t i = 0; i < LIST_COUNT; i++)
        places[i] = &lists[i];
    if (fields_read(pool, dir, WATCH_FILE, WATCH_FORMAT, places, LIST_COUNT) < 0 ||
        lists[SINCE].count != 1 || fstat(dir, &status) < 0)
        return false;
    status.st_mtim.tv_sec += HEARTBEAT_SECONDS;
    *request = (struct leftovers_request){
        .rules = {lists[ROOTS], .projects = lists[PROTECTED_ROOTS], .is_ruled = true,
                  .checkout_guards = lists[WORKTREE_PATHS]},
        .times = {strtoll(lists[SINCE].items[0], NULL, 10), .until = timespec_ns(status.st_mtim)},
        .passed = lists[PROTECTED_PASSED],
    };
    list_each(path, lists[UNGUARDED])
        list_add(pool, lists[ABSENT], *path);
    list_each(path, lists[ABSENT])
        list_add(pool, request->rules.guards, {*path, "git would run or read it", false});
    list_each(entry, lists[TRUSTED]) {
        const char *path = strchr(*entry, '/');
        if (path && !strings_contain(&lists[UNGUARDED], path))
            list_add(pool, request->passed, path);
    }
    return true;
}

static void take(const struct recovery *recovery, const struct writes_message *message)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD parent =
        fd_open_beneath(AT_FDCWD, path_parent(&pool, message->path), O_PATH | O_DIRECTORY);
    if (message->kind == WRITES_HELD && parent >= 0)
        (void)quarantine_take(recovery->quarantine, parent, message->path, message->text);
    else
        quarantine_miss(recovery->quarantine, message->path, (int)message->number);
}

/* Returns whether the helper has finished. */
static bool receive_all(const struct recovery *recovery, const strings *trees, int channel)
{
    struct writes_message message;
    while (fd_wait(channel, POLLIN, SCAN_MS) &&
           channel_receive(channel, &message, sizeof message) == 0) {
        message.path[sizeof message.path - 1] = message.text[sizeof message.text - 1] = '\0';
        if (message.kind == WRITES_DONE)
            return true;
        if (!path_is_plain(message.path) || !path_within_any(message.path, trees))
            return false;
        take(recovery, &message);
    }
    return false;
}

void writes_recover(const struct recovery *recovery)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct leftovers_request job;
    if (!load(&pool, recovery->run_dir, &job))
        return;
    struct helper_request request = {"astbox-recover", CONFINE_INSPECT,
                                     .access.readable = job.rules.trees, .main = leftovers_main,
                                     .data = &job};
    struct helper helper;
    bool is_whole = helper_start(&request, &helper, &(struct error){0}) == 0 &&
                    receive_all(recovery, &job.rules.trees, helper.channel);
    (void)helper_kill(&helper);
    for (size_t i = 0; !is_whole && i < job.rules.trees.count; i++)
        quarantine_miss(recovery->quarantine, job.rules.trees.items[i], EIO);
}
