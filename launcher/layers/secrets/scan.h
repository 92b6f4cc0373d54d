/* The search for secrets in what a sandbox is shown, as the supervisor sees it.
 *
 * Files and repositories are read only by confined helpers. The scanner makes one pass before the
 * run, and ends. It leaves an inotify watch on each directory, which the monitor (monitor.h) takes
 * over for the run. Both send findings, and the supervisor checks each path before it acts. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "common/buf.h"
#include "common/error.h"
#include "common/pool.h"
#include "common/secret_text.h"

enum {
    SCAN_MAX_BLOB_BYTES = 8 << 20, /* of a committed text that is compared or shown */
    SCAN_MAX_PATH_BYTES = 3800,    /* of a directory, so that its files can be masked */
    SCAN_MAX_MASKS = 5000,
};

struct scan_root {
    const char *path;  /* a directory or a file */
    bool is_writable;  /* so the sandbox could open up what its owner has closed */
    bool is_public;    /* the sandbox gets only what any user may read */
    bool is_requested; /* the workspace or a grant, whose repositories are reported */
    int max_depth;     /* 0 for no limit */
};

/* Every path is absolute and has no links. */
struct scan_request {
    LIST(struct scan_root) roots;
    strings skipped;         /* not shown, or hidden */
    strings hidden_patterns; /* as for path_matches; what they match now is in `skipped` */
    strings named;           /* masked before for a name, perhaps that of a link that has gone */
    strings remembered;      /* masked before for their content */

    const char *git;     /* the program, or NULL */
    strings git_outside; /* the workspace's own git directories, which may lie above it */
    strings git_configs; /* the files that their configuration includes */

    const char *cache; /* a directory */
    int landlock_abi;
    int64_t started_ns; /* on the clock that stamps files */
    bool is_monitored;
    int inotify; /* or -1, if there will be no monitor or the kernel has none to spare */
};

enum finding_kind {
    FINDING_SECRET,
    FINDING_COMMITTED, /* it has a secret's name, but git's history holds the same */
    FINDING_LINKED,    /* a link with a secret's name leads here, where there is nothing yet */
    FINDING_SOCKET,
    FINDING_FIFO,
    FINDING_CLOSED, /* it cannot be searched, though the sandbox could get into it */
    FINDING_TOO_DEEP,
    FINDING_UNREAD, /* for the reason in `code` */
    FINDING_CHECKOUT,
    FINDING_GITDIR,
    FINDING_HOME, /* the root looks like somebody's home */

    FINDING_HIDDEN, /* these come only from the monitor */
    FINDING_OPENED,

    FINDING_CACHE, /* these end a scan, and are not passed on */
    FINDING_JOURNAL,
    FINDING_SUMMARY,
    FINDING_KIND_COUNT,
};

struct finding {
    enum finding_kind kind;
    const char *path;
    enum secret_kind secret;
    int code; /* an errno, or 0 */
    bool is_tracked;
    const char *data; /* for a secret, what its mask is to show, or NULL */
    size_t length;
};

struct scan_summary {
    uint64_t entries;
    int32_t depth;
    bool hit_max_depth;
    bool skipped_dependencies;
};

struct scan_result {
    LIST(struct finding) findings;
    struct scan_summary summary; /* of the first root */
    struct buf journal;          /* for the monitor, unread; the caller is to free it */
};

/* Whether PATH is one of the logs of a repository's refs. */
bool scan_is_reflog(const char *path);

int scan_run(struct pool *pool, const struct scan_request *request, struct scan_result *result,
             struct error *err);

/* The innermost root that holds PATH, or NULL if there is none or PATH is skipped. */
const struct scan_root *scan_root_of(const struct scan_request *request, const char *path);
