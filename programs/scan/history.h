/* Tells secrets from source. What a repository's last commit holds is in its history, where the
 * sandbox could read it anyway, and a build may need it. The test is the committed text itself: a
 * workload can forge an index or a commit, but not one that holds a secret that it never saw. */
#pragma once

#include "programs/git/cat_file.h"
#include "programs/scan/cache.h"

/* A file with a secret's name or content. */
struct suspect {
    const char *path;
    const struct scan_root *root;
    struct stat status;
    enum secret_kind kind;
    int fd;             /* or -1 until it is opened */
    bool keeps_fd;      /* for its owner to close, so that it is opened only once */
    uint64_t if_source; /* the hash to cache if it turns out to be source, or 0 */
    bool is_source;
    bool is_tracked;
    const char *committed; /* the text to show in its place, or NULL */
    const char *link;      /* one with a secret's name that leads to it, or NULL */
    const char *staged;    /* a loose object that holds the secret too, or NULL */
};

typedef LIST(struct suspect) suspect_list;

struct history {
    struct pool *pool;
    const struct scan_request *request;
    struct cache *caches; /* one for each root; or NULL */
    struct cat_file git;
    LIST(uint64_t) public; /* hashes of the secrets that source holds */
    unsigned char key[16];
};

/* Decides which of SUSPECTS are source, and which git tracks. */
void history_judge(struct history *history, suspect_list *suspects);

/* The same for one that has appeared during a run. A checkout writes its files before it moves
 * HEAD, so here it is enough that git has the same content as an object. SOURCES are those that
 * the scanner found. */
void history_judge_late(struct history *history, struct suspect *suspect,
                        const suspect_list *sources);

/* Adds to TRACKED each of PATHS that git's index lists, or lists something beneath. */
void history_find_tracked(const struct history *history, const strings *paths, strings *tracked);

/* Opens a file that was found by a walk. Returns -1 with errno. */
int suspect_open(int directory, const char *path);

/* A new descriptor at its start. Returns -1 with errno. */
int suspect_reopen(struct suspect *suspect);

/* The finding for one that is not source. */
struct finding suspect_finding(struct pool *pool, const struct scan_request *request,
                               struct suspect *suspect);
