/* Decides which of a command's edits to a repository's configuration may reach the host's file. */
#pragma once

#include "programs/git/config.h"

struct git_config_merge {
    const char *base; /* what the command started from; it may lack the host's secrets */
    const struct buf *edited;
    const char *host; /* what the host's file says now */
    bool is_new;      /* the command made the repository, so every inert setting may land */
    /* It is a config.worktree, whose settings win over the repository's. So it gets no remote. */
    bool is_for_worktree;
    /* Whether a value of core.worktree may land. May be NULL. */
    bool (*accepts_worktree)(void *data, const char *value);
    void *data;
    bool is_approved; /* the user has read the edited text, so every change may land */
    /* Git makes one change in several steps, such as a remote's URL and then its branches. So these
     * are the settings that earlier merges of the same run added. They are updated. */
    git_settings landed;

    /* The results. */
    const char *text;  /* for the host's file */
    strings dropped;   /* the keys whose edits are not in it */
    strings addresses; /* "KEY = URL", for each that it has gained */
};

void git_config_merge(struct pool *pool, struct git_config_merge *merge);
