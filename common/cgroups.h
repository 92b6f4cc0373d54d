/* Which cgroups a process is in, and what they allow it. Nothing here changes one. */
#pragma once

#include "common/pool.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

enum controller {
    CONTROLLER_MEMORY,
    CONTROLLER_CPU,
    CONTROLLER_PIDS,
    CONTROLLER_IO,
    CONTROLLER_COUNT,
};

struct cgroup_mount {
    uint64_t id;
    const char *root; /* the group that it shows */
    const char *point;
    const char *options; /* on v1, its controllers are among them; NULL on v2 */
    bool writable;
};

typedef LIST(struct cgroup_mount) cgroup_mounts;

/* The group that one controller has the process in. */
struct cgroup_place {
    int version;           /* 0 if the kernel has no hierarchy for it */
    const char *hierarchy; /* as in "cpu,cpuacct"; empty on v2 */
    const char *path;
    const struct cgroup_mount *mount; /* NULL if none shows the group */
    const char *dir;                  /* likewise */
};

struct cgroup_map {
    cgroup_mounts mounts;
    struct cgroup_place places[CONTROLLER_COUNT];
};

const char *controller_name(enum controller controller);

/* The caller's own map. Mounts that others cover are left out. */
void cgroup_map_read(struct pool *pool, struct cgroup_map *map);

/* Its two pure halves, over the text of /proc/self/mountinfo, which is cut up, and of
 * /proc/self/cgroup. */
cgroup_mounts cgroup_parse_mounts(struct pool *pool, char *mountinfo);
void cgroup_locate(struct pool *pool, const char *membership, struct cgroup_map *map);

/* Where MOUNT shows the group PATH, or NULL if it does not. */
const char *cgroup_dir(struct pool *pool, const struct cgroup_mount *mount, const char *path);
/* The directory above DIR, or NULL at the top of PLACE's mount. */
const char *cgroup_above(struct pool *pool, const struct cgroup_place *place, const char *dir);

/* The content of one of a group's files, without its last newline; or NULL, with errno. */
const char *cgroup_read(struct pool *pool, const char *dir, const char *file);
/* The number after KEY in a file of "key number" lines or, with KEY as NULL, the file's first.
 * Returns 0 if there is none, and for "max" in any of its spellings. */
uint64_t cgroup_number(const char *dir, const char *file, const char *key);

/* The file that holds a controller's cap, or NULL if it has none. */
const char *cgroup_cap_file(int version, enum controller controller);
/* The cap on that one group, or 0: bytes, thousandths of a CPU or tasks, and 1 for any on I/O. */
uint64_t cgroup_cap(const char *dir, int version, enum controller controller);

/* Whether WORD is in LIST, which has commas, spaces or newlines between its words. */
bool cgroup_lists(const char *list, const char *word);
