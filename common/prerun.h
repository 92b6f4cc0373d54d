/* What the post-run scan needs to know from before it. All of it is text, so that it can be
 * stored, and the next launch can finish the job if astbox is killed. */
#pragma once

#include <sys/stat.h>

#include "common/clock.h"
#include "common/pool.h"

struct prerun_state {
    /* A workload cannot forge a change time, so these bound what it can have touched. */
    int64_t since; /* from timespec_ns */
    int64_t until;

    strings roots;          /* writable trees to scan */
    strings gitdirs;        /* those that were there before */
    strings configs;        /* their configuration files, includes too */
    strings settings;       /* what those said that is not inert, from git_setting_note */
    strings trusted;        /* guarded things, from prerun_stamp; and granted ones, by path */
    strings unguarded;      /* what would have been guarded, on a host that allows no mounts */
    strings absent;         /* paths that git would run or read if they came to exist */
    strings worktree_paths; /* the same, relative to the top of any new checkout */

    /* From L6:2, for the rules module. */
    strings protected_roots;  /* the writable trees of the workspace */
    strings protected_passed; /* what the run cannot write in them, or was granted */
    strings protected_stamps; /* the protected paths that were there, from planted_stamp */
};

bool prerun_saw_change(const struct prerun_state *prerun, const struct stat *status);

/* Whether the file at PATH was granted, or was guarded and is as it was. */
bool prerun_trusts(const struct prerun_state *prerun, const char *path, const struct stat *status);

/* A guarded file is trusted until it changes. A guarded directory is trusted until it is replaced,
 * since only the host can have added to it. */
const char *prerun_stamp(struct pool *pool, const char *path, const struct stat *status);
