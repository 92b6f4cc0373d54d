#include "launcher/core/protected_links.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/protected.h"
#include "common/walk.h"

struct search {
    struct pool *pool;
    strings *found;
};

static int find_links(void *data, struct walk_dir *dir)
{
    struct search *search = data;
    if (walk_list(dir) < 0)
        return 0;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (entry->type == DT_LNK)
            strings_add_once(search->pool, search->found,
                             path_join(search->pool, dir->path, entry->name));
        else if (entry->type == DT_DIR && !protected_skips_dir(entry->name))
            (void)walk_descend(dir, entry->name);
    }
    return search->found->count > MAX_FOLLOWED_LINKS ? -1 : 0;
}

void protected_links_add(struct pool *pool, const char *dir, strings *found)
{
    struct walk walk = {AT_FDCWD, find_links, .data = &(struct search){pool, found}};
    (void)walk_add(&walk, dir);
    (void)walk_tree(&walk);
}
