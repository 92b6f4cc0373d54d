#include "programs/paths/search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/protected.h"
#include "common/walk.h"

void paths_send(int channel, struct path_record record, const char *path)
{
    record.at_ns = clock_ns(CLOCK_MONOTONIC);
    (void)snprintf(record.path, sizeof record.path, "%s", path);
    if (channel_send(channel, &record, sizeof record) < 0)
        syscall(SYS_exit_group, 1);
}

static bool is_out_of_reach(int code)
{
    return code == EACCES || code == ENOENT || code == ENAMETOOLONG || code == ELOOP ||
           code == ENOTDIR;
}

static int list_dir(const struct path_search *search, struct walk_dir *dir)
{
    dir->fd = fd_open_beneath(search->request->root, dir->path, O_RDONLY | O_DIRECTORY);
    if (dir->fd >= 0 && search->enter)
        search->enter(search->data, dir->fd, dir->path);
    return dir->fd < 0 ? -1 : walk_list(dir);
}

static void report(const struct path_search *search, const struct walk_dir *dir,
                   const struct listing_entry *entry)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = path_join(&pool, dir->path, entry->name);
    if (!strings_contain(&search->request->passed, path) &&
        (!search->is_wanted || search->is_wanted(search->data, dir->fd, path)))
        paths_send(search->channel,
                   (struct path_record){PATH_FOUND, .is_link = entry->type == DT_LNK}, path);
}

static int visit(void *data, struct walk_dir *dir)
{
    const struct path_search *search = data;
    if (strings_contain(&search->request->passed, dir->path))
        return 0;
    if (list_dir(search, dir) < 0 && !is_out_of_reach(errno))
        paths_send(search->channel, (struct path_record){PATH_MISSED, .code = errno}, dir->path);
    const char *dir_name = path_name(dir->path);
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (protected_entry_reason(dir_name, entry->name, entry->type == DT_LNK))
            report(search, dir, entry);
        else if (entry->type == DT_DIR && !protected_skips_dir(entry->name))
            walk_descend(dir, entry->name);
    }
    return 0;
}

void paths_search(const struct path_search *search, const char *top)
{
    struct walk walk = {search->request->root, visit, .data = (void *)search};
    if (top)
        walk_add(&walk, top);
    for (size_t i = 0; !top && i < search->request->tops.count; i++)
        walk_add(&walk, search->request->tops.items[i]);
    (void)walk_tree(&walk);
}

int paths_scanner_main(void *request, int channel)
{
    paths_search(&(struct path_search){request, .channel = channel}, NULL);
    paths_send(channel, (struct path_record){.kind = PATH_DONE}, "");
    return 0;
}
