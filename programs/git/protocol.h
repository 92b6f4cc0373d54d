/* The confined helpers that read git's files, and the records that they send. Each `*_main` is a
 * helper's entry point. It takes the struct that is declared above it, and a stream channel.
 *
 * A message from a helper is a run of records. The last one is RECORD_DONE or a request, after
 * which the helper waits for a reply. The supervisor trusts no record. */
#pragma once

#include <sys/types.h>

#include "common/codec.h"
#include "common/prerun.h"
#include "programs/git/protocol/patterns.h"

enum {
    GIT_CONFIG_MAX_BYTES = 1024 * 1024,
    GIT_INDEX_MAX_BYTES = 256 * 1024 * 1024,
    GIT_MAX_BRANCH_FILES = 256,
};

/* In the private home: the settings that an includeIf gives some branches. */
#define GIT_BRANCH_FILE ".config/git/on-branch-%u"

enum git_record_kind {
    RECORD_DONE,    /* `text` is why the step failed, or NULL; `number` is then the errno */
    RECORD_WARNING, /* `text` is for the user */

    /* The pre-run scan. */
    RECORD_GUARD,         /* `text` is a path that may hold links; `number` is a git_guard */
    RECORD_GUARD_LINK,    /* the link at `path` names a repository */
    RECORD_GITDIR,        /* `path` */
    RECORD_CHECKOUT,      /* `path`, `gitdir` and `common`; `number` is the size of a hash */
    RECORD_WORKTREE_FILE, /* `path` is the .git file of another worktree */
    RECORD_WORKTREE_PATH, /* `text` is a program or a hook, relative to the top of any checkout */
    RECORD_INCLUDE,       /* a repository's configuration includes `path` */
    RECORD_CONFIG,        /* from git_filter_main: `content` */
    RECORD_SECRET_CONFIG, /* `path` holds a secret, and `content` is the rest of it */
    RECORD_UNTRACKED,     /* git does not track the mask with that `number` */
    RECORD_UNREADABLE,    /* the mask with that `number` must be unreadable */
    RECORD_EXCLUDE,       /* the info/exclude file at `path` is to show `content` */
    RECORD_HOME_FILE,     /* `content`; `number` is a git_home_file */
    /* A request to open `path`. The reply has a descriptor, a configuration's text or an errno. */
    RECORD_OPEN,
    /* A request to use the repository of `path`, `gitdir` and `common`, which lies outside the
     * workspace. The reply's number is 1 if `common` is now shown in the sandbox. */
    RECORD_OUTER_REPOSITORY,
    RECORD_ALTERNATES, /* the object store at `path` borrows from others */
    RECORD_HOME_OF,    /* a request for the home of the user in `text`; the reply may be NULL */

    /* The checks of an index. `number` is a place in the request's list. */
    RECORD_UNSTAGE, /* the workload added this mask */
    RECORD_TRACKED, /* either the workload or the user added it */

    /* The pre-run scan, on the user's own settings. */
    RECORD_NOTICE,      /* `text` is said at the launch */
    RECORD_BRANCH_FILE, /* `content` is that of the GIT_BRANCH_FILE with that `number` */
    /* A request to show the user's hooks at `text`. The reply's number is 1 if they are shown. */
    RECORD_USER_HOOKS,
    RECORD_USER_CERTIFICATES, /* the user's settings name the CAs at `text` */
    /* A request for where the sandbox finds those. The reply may be NULL. */
    RECORD_PLACE_CERTIFICATES,

    RECORD_KIND_COUNT,
};

struct git_record {
    enum git_record_kind kind;
    uint32_t number;
    const char *path; /* these three are absolute and plain; one that is not set is sent as "/" */
    const char *gitdir;
    const char *common;
    const char *name; /* these three may be NULL */
    const char *text;
    const char *content;
};

typedef LIST(struct git_record) git_records;

struct git_reply {
    uint32_t number;
    const char *text;
};

enum git_guard {
    GUARD_CONFIG,
    GUARD_HOOKS,
    GUARD_HOOK,
    GUARD_PROGRAM,
    GUARD_DOT_GIT,
    GUARD_WORKTREE_LINK,
    GUARD_COUNT,
};

enum git_home_file {
    HOME_FILE_ATTRIBUTES,
    HOME_FILE_IGNORE,
    HOME_FILE_CONFIG,
    HOME_FILE_COUNT,
};

struct git_bind {
    const char *path;
    bool is_writable;
    bool is_requested; /* the workspace or a grant, and not the system */
};

/* The pre-run scan has three steps, and ends each with RECORD_DONE. The first covers the
 * workspace's own repository and the user's configuration. Each of the others starts with a struct
 * git_step: one for the nested repositories, if there are any, and the last for the masks.
 *
 * It starts under CONFINE_READ with every file readable, and reads the user's configuration. Before
 * it reads anything that a workload could have written, it wipes the secrets that it saw, and
 * confines itself to the requested binds. */
struct git_prerun_request {
    const char *workspace;
    const char *sandbox_home;
    const char *home;        /* may be NULL */
    const char *config_home; /* may be NULL */
    uid_t uid;
    bool is_root;
    bool masks_secrets;
    bool carries_tools; /* hooks, filters, attributes, mirrors and CAs carry over */
    /* Before the first step, it sends the paths of those hooks and CAs, and RECORD_DONE. */
    bool announces_paths;
    strings user_configs; /* the system's and the user's files, in git's order */
    strings search_path;  /* the caller's PATH */
    strings variables;    /* those that git reads, as NAME=VALUE; the scan wipes them */
    LIST(struct git_bind) binds;
};

int git_prerun_main(void *data, int channel);

/* A mask in a writable tree. */
struct git_mask {
    uint32_t number;
    const char *path;
    bool is_secret;
    bool is_hidden;
    bool is_regular;
    bool is_committed_text;
};

struct git_step {
    strings checkouts;
    strings gitdirs;

    bool is_last;
    bool is_monitored; /* more files may be masked during the run */
    LIST(struct git_mask) masks;
};

/* A second opinion on RECORD_OUTER_REPOSITORY, from a process that reads nothing in the workspace.
 * It sends RECORD_CHECKOUT if the repository's own files agree. Its `number` is 1 if they also show
 * that the workspace is a part of that repository, and 0 if a .git above it merely leads there. */
struct git_confirm_request {
    const char *workspace;
    const struct git_record *claim;
    int index; /* for a workspace in a subdirectory, gets the index that git is to see; or -1 */
};

int git_confirm_main(void *data, int channel);

/* Takes a descriptor of an info/alternates file, and sends each of its paths in the `text` of a
 * RECORD_ALTERNATES. */
int git_alternates_main(void *data, int channel);

/* Takes a descriptor of a configuration file that is not shown in the sandbox. It sends
 * RECORD_CONFIG, with only the settings that the pre-run scan needs, and no secret. */
int git_filter_main(void *data, int channel);

/* A mask that git's index does not list, and should not come to. */
struct untracked_mask {
    const char *path;
    const char *relative; /* to the top of its checkout */
    const char *gitdir;
    size_t hash_size;
    size_t length; /* of what the mask shows */
};
typedef LIST(struct untracked_mask) untracked_masks;

/* Looks for masks in the index of GITDIR. */
struct git_index_request {
    const char *gitdir;
    const untracked_masks *masks;
    bool is_pending; /* git is about to rename index.lock, so that is checked against the index */
};

int git_index_main(void *data, int channel);

/* Has git take paths out of an index. It has no channel, and the first function is its `setup`. */
struct git_unstage_request {
    const char *program;
    const char *gitdir;
    const char *index; /* a file in GITDIR */
    strings paths;     /* relative to the top of the checkout */
};

int git_unstage_setup(void *data, int channel);
int git_unstage_main(void *data, int channel);

void git_transfer_record(struct codec *codec, struct git_record *record);
void git_transfer_reply(struct codec *codec, struct git_reply *reply);
void git_transfer_step(struct codec *codec, struct git_step *step);
