/* Where a repository keeps its parts. Everything here comes from files that a workload may have
 * written, so a path is only a claim until git_repository_points_back confirms it. */
#pragma once

#include "common/pool.h"
#include "programs/git/files.h"

struct git_repository {
    const char *worktree; /* the top of the checkout; NULL for a bare one */
    const char *gitdir;   /* its HEAD and index */
    const char *common;   /* its objects, hooks and configuration; gitdir, unless it is linked */
};

/* Follows WORKTREE/.git, which may be a directory, a link or a "gitdir:" file. A broken repository
 * counts, since a workload could break one in one run and mend it in the next. */
bool git_repository_open(struct pool *pool, const struct git_opener *opener, const char *worktree,
                         struct git_repository *out);
struct git_repository git_repository_bare(struct pool *pool, const struct git_opener *opener,
                                          const char *gitdir);

bool git_is_gitdir(struct pool *pool, const char *dir);

/* The absolute path that a one-line file such as .git or commondir gives after PREFIX, or NULL. */
const char *git_read_pointer(struct pool *pool, const struct git_opener *opener, const char *dir,
                             const char *name, const char *prefix);

/* Whether the gitdir itself names this checkout as its own, as git arranges for a linked worktree
 * and for a submodule; or, if it names none, has the checkout's very files in its index. */
bool git_repository_points_back(struct pool *pool, const struct git_repository *repository);
/* Whether the index lists a file beneath DIR, which lies in the checkout. */
bool git_repository_tracks_beneath(struct pool *pool, const struct git_repository *repository,
                                   const char *dir);
/* Reads the index, as changed so that git looks at no file outside DIR. */
bool git_repository_narrow_index(struct pool *pool, const struct git_repository *repository,
                                 const char *dir, struct buf *index);
