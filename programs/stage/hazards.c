#include "common/path.h"
#include "programs/git/staged.h"
#include "programs/stage/review.h"

static struct git_change describe(struct pool *pool, const struct stage *stage,
                                  const struct change *change)
{
    const char *in_stage = stage_path(pool, stage, change->tree, change->path);
    return (struct git_change){
        change->path,   stage->trees.items[change->tree],      (mode_t)change->before.mode,
        change->staged, path_join(pool, stage->dir, in_stage), stage->fd,
        in_stage};
}

static bool find_change(const void *data, struct pool *pool, const char *path,
                        struct git_change *found)
{
    const struct review *review = data;
    const struct change *change = changes_find(&review->changes, path);
    if (change)
        *found = describe(pool, review->stage, change);
    return change;
}

static struct git_stage known_of(const struct review *review)
{
    const struct stage *stage = review->stage;
    return (struct git_stage){
        stage->trees,          stage->gitdirs,         stage->granted, stage->absent,
        stage->worktree_paths, stage->untracked_masks, find_change,    review};
}

const char *git_hazard(const struct review *review, const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct git_stage known = known_of(review);
    struct git_change described = describe(&pool, review->stage, change);
    return git_review_change(review->pool, &known, &described);
}

bool git_accepts_worktree(const struct review *review, const char *gitdir, const char *value)
{
    struct git_stage known = known_of(review);
    return git_is_own_checkout(&known, gitdir, value);
}
