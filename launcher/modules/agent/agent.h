/* What a coding agent needs besides a sandbox: its command, a home for each project, and the user's
 * own instructions and settings, without their secrets. */
#pragma once

#include "launcher/core/module.h"

extern const struct module agent_module;

/* The profile of the agent NAME is called this, and then NAME. */
#define AGENT_PROFILE_PREFIX "agent-"
/* `--worktree BRANCH` is checked out in BRANCH beneath the project's path with this added. */
#define AGENT_WORKTREES_SUFFIX ".worktrees"

enum {
    AGENT_MAX_WORDS = 64 /* in `agent.command` */
};

/* The project that WORKSPACE is a checkout of, if --worktree made it; otherwise WORKSPACE. */
const char *agent_project(struct pool *pool, const char *workspace);

/* Empty if the profile describes no agent. */
strings agent_command(const struct profile *profile);
/* For the names of its homes, in place of its program's. */
void agent_set_name(struct profile *profile, const char *name);
