/* A project's own profile, astbox.yaml. A workload could have written it, so runs use only the copy
 * that `astbox trust` made, and until then only a confined helper, astbox-project, parses it. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/core/library.h"
#include "launcher/core/state/trusted.h"

#define PROJECT_PROFILE "astbox.yaml"

struct project {
    const char *start;        /* the directory that the search began at */
    struct checkout checkout; /* its dir is NULL if there is no project */
    const char *profile;      /* its name beneath the top */
    const char *gitdir;       /* a linked worktree's own, once its repository has been found */
    trust_list all;           /* all that the user trusts */
    /* What was trusted here or, failing that, in another worktree; or NULL. */
    const struct trust *trust;
    const char *changed; /* the path of a file that is no longer as TRUST has it, or NULL */
};

/* project.c */

/* Finds the nearest project at or above DIR. One that is trusted is found even if its profile has
 * gone. */
int project_find(struct invocation *invocation, const char *dir, struct project *project);
/* Fills in the checkout's repository, which project_find does only where it needs it. */
int project_find_repository(struct invocation *invocation, struct project *project);
/* Whether TRUST is for this project, in any of its worktrees. */
bool project_has(const struct project *project, const struct trust *trust);
/* Adds the workspace's project to LIBRARY if it is trusted, and otherwise tells PROFILE what it
 * hides. Refuses one that has changed. */
int project_add(struct invocation *invocation, struct library *library, struct profile *profile);
/* Adds TRUST's copy to LIBRARY, as the profile of CHECKOUT. */
int project_add_copy(struct library *library, const struct trust *trust,
                     const struct checkout *checkout, struct error *err);

/* project_helper.c */

struct project_job {
    struct invocation *invocation;
    const struct checkout *checkout;
    const char *profile;
    const struct trust *trust; /* for project_describe */
    const char *readable;
    int (*run)(const struct project_job *job, strings *out, struct error *err);
};

/* Runs JOB in the helper. What comes back is as untrusted as the project. */
int project_ask(const struct project_job *job, strings *out);

/* The jobs. project_files.c has these: */

/* The git directory of a checkout that is a linked worktree, or nothing. */
int project_read_repository(const struct project_job *job, strings *out, struct error *err);
/* The names, beneath the top, of the profile and of the files that it extends or runs. */
int project_list_files(const struct project_job *job, strings *out, struct error *err);
/* The paths that the profile hides, as far as it can be read. */
int project_list_hidden(const struct project_job *job, strings *out, struct error *err);

/* Each command in DOCUMENT that runs on the host, as a node whose items are its words. */
node_list project_host_commands(struct pool *pool, const struct node *document);

/* project_review.c: what the trust's copy grants and runs, in lines for the user. */
int project_describe(const struct project_job *job, strings *out, struct error *err);
