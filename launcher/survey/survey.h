/* Looks at the filesystem for everything that a plan depends on: what to show, what to cover and
 * what to keep read-only. It changes nothing. Every path in it is absolute and has no links. */
#pragma once

#include "launcher/host/resolve.h"
#include "launcher/layers/actions/tools.h"
#include "launcher/layers/git/copies.h"
#include "launcher/layers/git/watch.h"
#include "launcher/layers/secrets/scan.h"
#include "launcher/profile/profile.h"
#include "launcher/store/masks.h"
#include "probe/scene.h"

enum share_role {
    SHARE_SYSTEM,
    SHARE_TOOLCHAIN,
    /* The user asked for the rest, by name or by what they left out of the target. */
    SHARE_WORKSPACE,
    SHARE_GRANT,
    SHARE_GIT,
    SHARE_UNCONFINED,
};

/* A part of the host that is shown inside. */
struct share {
    const char *path;
    enum share_role role;
    bool writable;
    struct stat status;
    const char *origin; /* for a grant */
};

/* Where two meet at one path, the earlier wins. */
enum cover_role {
    COVER_STATE,
    COVER_HIDDEN,
    COVER_SECRET,
    COVER_SOCKET,
    COVER_FIFO,
    COVER_RESOLVER,
    COVER_GIT_CONFIG,
    COVER_GIT_COPY,
    COVER_GIT_EXCLUDE,
};

/* Something that is replaced, wherever a share would show it, by an empty or a made-up one. */
struct cover {
    const char *path;
    enum cover_role role;
    struct stat status; /* its mode is S_IFLNK if it is to be a link, to `content` */
    const char *content;
    bool unreadable; /* so that git cannot take the cover for a change to a file that it tracks */
    bool is_committed_text; /* so git sees no change */
    const char *why;        /* may be NULL */
};

/* Something that stays as it is, wherever a share would let it be written. */
struct guard {
    const char *path;
    const char *why;
    struct stat status;
    bool is_essential; /* astbox itself acts on it, so a check afterwards would be too late */
};

/* Something made in a private folder, such as the home. */
struct seed {
    const char *path;
    const char *content; /* NULL for a folder */
    const char *why;
};

/* A mask that git's index does not list, and should not come to. */
struct untracked_mask {
    const char *path;
    const char *relative; /* to the top of its checkout */
    const char *gitdir;
    size_t hash_size;
};

struct survey_checkout {
    const char *worktree;
    const char *gitdir;
    size_t hash_size;
};

/* The numbers are of the workspace. */
struct search_summary {
    size_t entries;
    int depth;
    const char *bound;   /* what kept it from finishing: "depth", "masks", "error" or NULL */
    const char *problem; /* the same, in full */
    bool is_large;       /* going by what was seen, or passed over */
};

struct survey {
    const char *workspace;
    const char *state;
    const char *start_folder;
    const char *home; /* the caller's, or one made up for an account with none */

    struct share image; /* in place of the host's system; its path is NULL if there is none */
    LIST(struct share) shares;
    const char *system_bundle; /* of certificates, where the run has a CA to add to it */
    bool state_is_in_a_share;
    links links; /* those on the way to a share, so that its usual name works inside */
    LIST(struct cover) covers;
    LIST(struct guard) guards;
    strings pins; /* writable folders that cannot be renamed or removed */
    LIST(struct seed) seeds;
    struct tools tools;

    landmarks landmarks;
    struct git_watch watch;
    git_copies git_copies;
    LIST(struct survey_checkout) checkouts;
    struct scan_request scan; /* if it is monitored, the run is to release its descriptor */
    struct buf journal;       /* and this */
    struct search_summary search;
    strings masked_secrets; /* in the workspace */
    strings remembered[MASK_CAUSE_COUNT];
    LIST(struct untracked_mask) untracked_masks;
    const char *notice; /* of the masks that a file's name does not explain; or NULL */
    strings warnings;
};

/* What the plan will build. What it does not build, the survey only notes for the witness. */
struct survey_scope {
    bool filesystem;
    bool mounts; /* without them, nothing in a writable share can be covered or guarded */
    bool network;
    bool credentials;
    bool monitor; /* a command will run, and new secrets are to be watched for meanwhile */
    bool protected_paths;
    bool git_copies;
    const struct egress_plan *exits;
};

int survey_take(struct pool *pool, const struct host *host, const struct profile *profile,
                struct survey_scope scope, struct survey *survey, struct error *err);

bool share_is_asked_for(const struct share *share);
bool is_writable_inside(const struct survey *survey, const char *path);
/* Whether the user granted exactly PATH, or something beneath it. */
bool is_granted_within(const struct survey *survey, const char *path);
