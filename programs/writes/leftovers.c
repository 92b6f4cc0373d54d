/* The first release had no broker, and checked a workspace after each run. If it was killed before
 * then, this finds what its command planted, by the broker's policy and by the files' times. */
#include <fcntl.h>

#include "common/path.h"
#include "common/walk.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

struct search {
    const struct leftovers_request *request;
    struct write_broker broker;
};

static void judge(struct search *search, int dir, const char *path)
{
    struct write_broker *broker = &search->broker;
    struct stat status;
    if (fstatat(dir, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !prerun_saw_change(&search->request->times, &status))
        return;
    struct ruling ruling = policy_judge(&broker->policy, path, status.st_mode, NULL);
    SCOPED(buf_free) struct buf text = {0};
    if (ruling.protection && (!ruling.check || files_read_text(dir, path_name(path), &text) < 0 ||
                              !checks_pass(broker, &ruling, path, &text)))
        supervisor_tell(&broker->supervisor, WRITES_HELD, 0, path, ruling.why);
}

static int visit(void *data, struct walk_dir *dir)
{
    struct search *search = data;
    if (walk_list(dir) < 0 && errno != ENOENT)
        supervisor_tell(&search->broker.supervisor, WRITES_FAILED, (uint64_t)errno, dir->path,
                        NULL);
    listing_each(entry, dir->listing.data, dir->listing.length) {
        SCOPED(pool_free) struct pool pool = {0};
        const char *path = path_join(&pool, dir->path, entry->name);
        if (strings_contain(&search->request->passed, path))
            continue;
        if (entry->type == DT_DIR)
            (void)walk_descend(dir, entry->name);
        else
            judge(search, dir->fd, path);
    }
    return 0;
}

int leftovers_main(void *data, int channel)
{
    const struct leftovers_request *request = data;
    struct search search = {request, {.rules = &request->rules, .supervisor.channel = channel}};
    search.broker.request.host = open("/", O_PATH | O_CLOEXEC);
    policy_open(&search.broker.policy, &request->rules, search.broker.request.host);
    struct walk walk = {AT_FDCWD, visit, .data = &search};
    list_each(tree, request->rules.trees)
        (void)walk_add(&walk, *tree);
    (void)walk_tree(&walk);
    write_broker_report_idle(channel);
    return 0;
}
