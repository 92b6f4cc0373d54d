/* What the files of the git module share. */
#pragma once

#include "launcher/modules/git/git.h"
#include "launcher/modules/git/helpers.h"
#include "launcher/modules/secrets/secrets.h"

struct git_checkout {
    const char *worktree;
    const char *gitdir;
    const char *common;
    size_t hash_size;
};

struct git {
    struct context *context; /* NULL if the run does not confine files */

    struct helper scanner; /* of the pre-run scan */
    bool has_scanned_own;  /* its first step has ended */
    bool may_claim_outer;  /* RECORD_OUTER_REPOSITORY is allowed, as bind mounts can be added */
    bool may_announce;     /* it has read only the user's own files so far */
    struct error failure;  /* of a helper that was started for one of its requests */
    LIST(struct git_checkout) checkouts;
    strings certificates; /* the paths that it has announced */
    strings includes;     /* of the repositories' configuration */

    untracked_masks untracked;
    strings index_warnings; /* said when the command has ended */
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

/* personal.c */

/* Whether the user's settings may name hooks or CAs. It searches them for words, and parses none.
 */
bool git_may_name_paths(const struct git_prerun_request *request);
bool git_handle_user_path(struct git *git, struct helper *helper, const struct git_record *record);
/* Where the file that git looks for as ~/NAME is, in the sandbox. */
const char *git_home_path(struct context *context, const char *name);

/* index.c */

/* Notes that git does not track the mask at PATH, which must last as long as the run. */
void git_index_add_untracked(struct git *git, const char *path, size_t length);
/* For secrets_on_late_mask; DATA is the struct git. */
void git_index_handle_late_mask(void *data, const struct secret_mask *mask);
/* After the run, for masks that got in by another way. */
void git_index_check_final(struct git *git);
