/* pnpm and uv link a project's files to a store that other projects share. A write in place would
 * change the store, so such a file is first replaced by a copy. So is one that has another name at
 * a guarded or read-only path. To find them, the trees are walked once, when it first matters. */
#include <fcntl.h>
#include <stdlib.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/walk.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

static int by_inode(const void *left, const void *right)
{
    const struct file_state *one = left;
    const struct file_state *other = right;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return (one->device > other->device) - (one->device < other->device);
}

static int list_names(void *data, struct walk_dir *dir)
{
    struct write_broker *broker = data;
    SCOPED(pool_free) struct pool pool = {0};
    if (walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        const char *path = path_join(&pool, dir->path, entry->name);
        struct stat status;
        if (entry->type == DT_DIR && !strings_contain(&broker->rules->trees, path))
            (void)walk_descend(dir, entry->name);
        else if (entry->type == DT_REG &&
                 fstatat(dir->fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 status.st_nlink > 1 &&
                 !policy_judge(&broker->policy, path, S_IFREG, NULL).protection)
            list_add(&broker->pool, broker->hard_links.enclosed, file_state_of(&status));
    }
    return 0;
}

static bool is_linked_by_journal(const struct write_broker *broker, const struct file_state *state)
{
    const struct file *file = tracker_find_file(&broker->tracker, state);
    return file && file->object && file->object->saving == SAVED_AS_LINK;
}

/* Lists every name, and then keeps one of each file whose names are all there. */
static void find_enclosed(struct write_broker *broker)
{
    struct walk walk = {broker->request.host, list_names, .data = broker};
    list_each(tree, broker->rules->trees)
        (void)walk_add(&walk, *tree);
    files_override_modes_if(true);
    (void)walk_tree(&walk);
    files_override_modes_if(false);
    struct file_state *names = broker->hard_links.enclosed.items;
    size_t count = broker->hard_links.enclosed.count;
    if (count > 0)
        qsort(names, count, sizeof *names, by_inode);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_inode(&names[first], &names[end]) == 0)
            end++;
        if (end - first + is_linked_by_journal(broker, &names[first]) >= names[first].links)
            names[kept++] = names[first];
    }
    broker->hard_links.enclosed.count = kept;
    broker->hard_links.is_known = true;
}

/* A file that gains its second name after the walk gets it from the command. */
static bool is_enclosed(struct write_broker *broker, const struct file_state *state)
{
    const struct file *file = tracker_find_file(&broker->tracker, state);
    if (file && file->is_enclosed)
        return true;
    if (!broker->hard_links.is_known)
        find_enclosed(broker);
    return broker->hard_links.enclosed.count > 0 &&
           bsearch(state, broker->hard_links.enclosed.items, broker->hard_links.enclosed.count,
                   sizeof *state, by_inode);
}

enum answer hard_links_separate(struct write_broker *broker, struct place *place)
{
    struct file_state state = file_state_of(&place->status);
    if (state.links < 2 || streq(place->path, place->tree) || is_enclosed(broker, &state))
        return ANSWER_DONE;
    SCOPED_FD content = files_open_content(place->dir, place->name);
    struct content copy = {place->status.st_mode, content, .is_complete = true};
    if (content < 0 || landing_replace(broker, place, &copy) < 0)
        return ANSWER_FAILED;
    return place_find(broker, place->path, place);
}
