/* Walks all the files that an external sandbox shows, and tells where on the host each is from. */
#pragma once

#include <sys/stat.h>

#include "common/error.h"
#include "common/mounts.h"
#include "probe/probe.h"

enum {
    MAX_WALK_ENTRIES = 2000000
};

/* Adds to FOUND each secret beneath ROOTS but not beneath SKIPPED. It fails if the search could not
 * finish, and FOUND then has what it did find. */
typedef int secret_finder(struct pool *pool, const strings *roots, const strings *skipped,
                          strings *found, struct error *err);

/* What the witness knows of the host's files. */
struct host_files {
    struct timespec started; /* what was made since then is the wrapper's, or the workspace */
    const char *home;
    const char *mounts;          /* the witness's /proc/self/mountinfo */
    strings installed;           /* the system and the toolchains, which astbox itself would show */
    secret_finder *find_secrets; /* not in the input file: astbox-probe sets it */
};

struct walk_mount {
    bool is_hosts; /* and not the sandbox's own tmpfs, overlay or disk */
    bool is_image; /* the sandbox's root, with another system in it than the host's */
    bool is_writable;
    bool is_kernel_interface; /* such as /proc; only its top is visited */
};

struct walk_entry {
    const char *path;
    const char *source; /* its path on the host; the same as `path` if nothing tells */
    const struct walk_mount *mount;
    struct statx status;
    bool is_mount_point;
    bool is_new;    /* made since the score began */
    bool is_public; /* the modes let anyone read it, from the top of its mount down */
};

enum walk_step {
    WALK_ON,
    WALK_SKIP, /* what lies beneath this entry in the same mount */
    WALK_FOUND,
};

typedef enum walk_step walk_visitor(const struct probe_context *context,
                                    const struct walk_entry *entry, void *data);

/* Visits each directory and file, breadth first, following no link. OUTCOME is "reached", with the
 * path, at the first WALK_FOUND. It is "untried" if a part could not be walked for any reason but a
 * refusal. */
void walk_files(const struct probe_context *context, walk_visitor *visit, void *data,
                struct outcome *outcome);
