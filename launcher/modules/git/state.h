/* What the files of the git module share. */
#pragma once

#include "launcher/modules/git/git.h"
#include "launcher/modules/git/postrun.h"
#include "launcher/modules/secrets/secrets.h"

#define GIT_COPIES_DIR "/dev/git" /* inside; each copy is named by its place in the list */

struct git_checkout {
    const char *worktree;
    const char *gitdir;
    const char *common;
    size_t hash_size;
};

struct git_copy {
    const char *path; /* of the host's file */
    const char *text; /* as the run is given it, with no secret */
};
typedef LIST(struct git_copy) git_copies;

struct git {
    struct context *context; /* NULL if the run does not confine files */

    struct helper scanner; /* of the pre-run scan */
    bool has_scanned_own;  /* its first step has ended */
    bool may_claim_outer;  /* RECORD_OUTER_REPOSITORY is allowed, as bind mounts can be added */
    struct error failure;  /* of a helper that was started for one of its requests */
    LIST(struct git_checkout) checkouts;
    strings includes; /* of the repositories' configuration */

    git_copies copyable; /* in the scratch pool */
    git_copies copies;
    int copies_dir;

    untracked_masks untracked;
    strings index_warnings; /* said when the command has ended */

    struct postrun postrun;
};

/* prerun.c. The steps of the pre-run scan. */

int git_prerun_start(struct git *git, struct error *err);
int git_prerun_scan_nested(struct git *git, struct error *err);
int git_prerun_plan_masks(struct git *git, struct error *err);

/* records.c. A record_handler for the pre-run scan; DATA is the struct git. */
bool git_handle_prerun_record(void *data, struct helper *helper, const struct git_record *record);
/* Whether PATH is a file of that TYPE, such as S_IFDIR, and has no link in it. */
bool git_resolve_exactly(struct pool *pool, const char *path, mode_t type, struct resolved *file);

/* outside.c. The records that reach beyond what the sandbox is shown. */

bool git_handle_open(struct git *git, struct helper *helper, const struct git_record *request);
bool git_handle_outer_repository(struct git *git, struct helper *helper,
                                 const struct git_record *claim);
bool git_handle_alternates(struct git *git, const struct git_record *record);
bool git_handle_home_of(struct helper *helper, const struct git_record *request);

/* copies.c */

void git_copies_plan(struct git *git);
void git_copies_write_back(struct git *git);

/* index.c */

/* Notes that git does not track the mask at PATH, which must last as long as the run. */
void git_index_add_untracked(struct git *git, const char *path);
/* For secrets_on_late_mask; DATA is the struct git. */
void git_index_handle_late_mask(void *data, const struct secret_mask *mask);
/* CALL is about to rename a file to "index". If that is git's, the masks that it adds are taken
 * out.
 */
void git_index_check_pending(struct git *git, const struct write_call *call);
/* After the run, for masks that got in by another way. */
void git_index_check_final(struct git *git);
