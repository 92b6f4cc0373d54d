/* Walks all the files that an external sandbox shows, and tells where on the host each is from. */
#pragma once

#include <sys/stat.h>

#include "common/mounts.h"
#include "probe/probe.h"

enum {
    MAX_WALK_ENTRIES = 2000000
};

/* What the witness knows of the host's files. */
struct host_files {
    struct timespec started; /* what was made since then is the wrapper's, or the workspace */
    const char *home;
    const char *mounts; /* the witness's /proc/self/mountinfo */
    strings installed;  /* the system and the toolchains, which astbox itself would show */
};

struct walk_mount {
    bool is_hosts; /* and not the sandbox's own tmpfs, overlay or disk */
    bool is_image; /* the sandbox's root, with another system in it than the host's */
    bool is_writable;
};

struct walk_entry {
    const char *path;
    const char *source; /* its path on the host; the same as `path` if nothing tells */
    const struct walk_mount *mount;
    struct statx status;
    bool is_new;    /* made since the score began */
    bool is_public; /* the modes let anyone read it, from the top of its mount down */
};

enum walk_step {
    WALK_ON,
    WALK_SKIP, /* what lies beneath this entry in the same mount */
    WALK_FOUND,
};

typedef enum walk_step walk_visitor(const struct scene *scene, const struct walk_entry *entry,
                                    void *context);

/* Visits each directory, file and socket, breadth first, following no link and passing over /proc,
 * /sys and their like. OUTCOME is "reached", with the path, at the first WALK_FOUND. It is
 * "untried" if a part could not be walked for any reason but a refusal. */
void walk_files(const struct scene *scene, walk_visitor *visit, void *context,
                struct outcome *outcome);
