#include "programs/stage/protocol/stage.h"

#include "common/path.h"

size_t stage_tree_of(const struct stage *stage, const char *path)
{
    for (size_t tree = stage->trees.count; tree-- > 0;) {
        if (path_within(path, stage->trees.items[tree]))
            return tree;
    }
    return SIZE_MAX;
}

bool stage_is_home(const struct stage *stage, size_t tree)
{
    return stage->home && streq(stage->home, stage->trees.items[tree]);
}

bool stage_is_fixed(const struct stage *stage, size_t tree, const char *path)
{
    list_each(fixed, stage->fixed) {
        if (path_within(path, *fixed) &&
            (tree == SIZE_MAX || path_within(*fixed, stage->trees.items[tree])))
            return true;
    }
    return false;
}
