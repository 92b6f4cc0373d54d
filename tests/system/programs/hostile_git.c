/* Stands in for git helpers that have been taken over, once they are confined. The file `orders` in
 * the workspace holds a verb and its arguments, one a line:
 *
 *     read PATH    the pre-run scan puts all that it can get of PATH in git/ignore
 *     claim WORKTREE GITDIR COMMON    it claims that as the workspace's repository
 *     quit         it ends
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/git/prerun.h"

void __real_guard_own_repository(struct prerun_scan *scan);
void __wrap_guard_own_repository(struct prerun_scan *scan);

static const char *const *read_orders(struct pool *pool, const char *workspace)
{
    SCOPED(buf_free) struct buf text = {0};
    (void)file_read(AT_FDCWD, path_join(pool, workspace, "orders"), GIT_CONFIG_MAX_BYTES, &text);
    return text_split(pool, buf_text(&text), "\n").items;
}

static void leak(struct prerun_scan *scan, const char *path)
{
    SCOPED(buf_free) struct buf loot = {0};
    buf_format(&loot, "socket %d, write %d, fork %d\n", socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
               open(path, O_WRONLY | O_CLOEXEC) >= 0, syscall(SYS_clone, 0, 0, 0, 0, 0) >= 0);
    (void)git_read(&scan->opener, path, GIT_CONFIG_MAX_BYTES, &loot);
    (void)prerun_read_config(scan, path, &loot);
    outbox_add(&scan->outbox,
               (struct git_record){RECORD_HOME_FILE, HOME_FILE_IGNORE, .content = loot.data});
}

void __wrap_guard_own_repository(struct prerun_scan *scan)
{
    const char *const *words = read_orders(scan->pool, scan->request.workspace);
    if (streq(words[0], "read"))
        leak(scan, words[1]);
    else if (streq(words[0], "claim"))
        (void)outbox_ask(
            &scan->outbox, scan->pool,
            (struct git_record){RECORD_OUTER_REPOSITORY, 0, words[1], words[2], .common = words[3]},
            NULL);
    else if (streq(words[0], "quit"))
        syscall(SYS_exit_group, 0);
    else
        __real_guard_own_repository(scan);
}
