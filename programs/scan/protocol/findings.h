/* What the scanner and the monitor are asked to search, and what they send back. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "common/buf.h"
#include "common/pool.h"
#include "common/secret_text.h"

enum {
    SCAN_MAX_BLOB_BYTES = 8 << 20,    /* of a committed text that is compared or shown */
    SCAN_MAX_CACHE_BYTES = 256 << 20, /* of one root */
    SCAN_MAX_PATH_BYTES = 3800,       /* of a directory, so that its files can be masked */
};

struct scan_root {
    const char *path;  /* a directory or a file */
    const char *cache; /* the file that holds its cache, or NULL */
    bool is_writable;  /* so the sandbox could chmod its way into what its owner has closed */
    bool is_public;    /* the sandbox gets only what any user may read */
    bool is_requested; /* the workspace or a grant, whose repositories are reported */
    int max_depth;     /* 0 for no limit */
};

/* Every path is absolute and has no links. */
struct scan_request {
    LIST(struct scan_root) roots;
    strings skipped;         /* not shown, or hidden; sorted */
    strings hidden_patterns; /* as for pattern_matches; what they match now is in `skipped` */
    strings named;           /* masked before for a name, perhaps that of a link that has gone */
    strings remembered;      /* masked before for their content */

    strings fixed_variables; /* what astbox sets in the sandbox, as NAME=VALUE */

    const char *git;            /* the program, or NULL */
    strings git_outside;        /* the workspace's own git directories, which may lie above it */
    strings git_configs;        /* the files that their configuration includes */
    strings masked_git_configs; /* for the monitor */

    bool has_landlock;
    int64_t started_ns; /* on the clock that stamps files */
    bool is_monitored;
    int inotify; /* or -1, if there will be no monitor or the kernel has none to spare */
};

enum finding_kind {
    FINDING_SECRET,
    FINDING_COMMITTED, /* it has a secret's name, but git's history holds the same content */
    FINDING_LINKED,    /* a link with a secret's name leads here, where there is nothing yet */
    FINDING_SOCKET,
    FINDING_FIFO,
    FINDING_CLOSED, /* it cannot be searched, though the sandbox could get into it */
    FINDING_TOO_DEEP,
    FINDING_UNREAD, /* for the reason in `code` */
    FINDING_CHECKOUT,
    FINDING_GITDIR,
    FINDING_PROTECTED, /* a link, a file with several names, or anything at the top of a root */
    FINDING_HOME,      /* the root looks like somebody's home */
    FINDING_TRACKED,   /* a credential's usual path in such a home, which git's index lists */

    FINDING_HIDDEN, /* these two come only from the monitor */
    FINDING_OPENED,

    FINDING_CACHE,   /* to be stored for the root at `path`; the supervisor does not parse it */
    FINDING_JOURNAL, /* to be passed to the monitor; likewise */
    FINDING_SUMMARY,
    FINDING_KIND_COUNT,
};

struct scan_summary {
    uint64_t entries;
    int depth;
    bool hit_max_depth;
    bool skipped_dependencies;
};

struct finding {
    enum finding_kind kind;
    const char *path;
    enum secret_kind secret;
    int code; /* an errno, or 0 */
    bool is_tracked;
    const char *data; /* for a secret, what its mask is to show, or NULL */
    size_t length;
    struct scan_summary summary; /* for FINDING_SUMMARY: of the first root */
};

/* Whether `data` has the keys of a .env file, and is no text of git's. */
static inline bool finding_has_keys(const struct finding *finding)
{
    return finding->data && finding->secret == SECRET_NAME && !finding->is_tracked;
}

/* For a helper, which exits if the supervisor has gone. */
void finding_send(int channel, const struct finding *finding);

/* The whole finding must come by DEADLINE_MS, as for codec_receive_until. Its size is bounded, and
 * its path is plain but could lead anywhere. Returns -1 with errno: EPIPE at the end of the stream,
 * ETIMEDOUT, or EBADMSG. */
int finding_receive(struct pool *pool, int channel, int64_t deadline_ms, struct finding *finding);

/* The innermost root that holds PATH, or NULL if there is none or PATH is skipped. */
const struct scan_root *scan_root_of(const struct scan_request *request, const char *path);

/* Whether PATH is one of the logs of a repository's refs. */
bool scan_is_reflog(const char *path);
