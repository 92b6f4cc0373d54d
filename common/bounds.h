/* The limits on the calling process, as the kernel reports them. Each is kept with the identity of
 * what sets it, so that two processes can tell a limit of their own from one that they share. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "common/cgroups.h"

enum {
    BOUNDS_MAX_CAPS = 8, /* for one controller; with more, none counts as another's own */
    BOUNDS_SCRATCH_DIRS = 5,
    BOUNDS_HOME = 3, /* among them */
};

struct group_cap {
    dev_t device;
    ino_t inode;
    uint64_t amount; /* in the units of cgroup_cap */
    bool leaks_to_swap;
};

struct group_caps {
    size_t count;
    struct group_cap innermost_first[BOUNDS_MAX_CAPS];
};

/* Plain data, so that it can be sent. */
struct bounds {
    struct group_caps groups[CONTROLLER_COUNT];
    rlim_t soft[RLIMIT_NLIMITS];
    rlim_t hard[RLIMIT_NLIMITS];
    dev_t scratch_devices[BOUNDS_SCRATCH_DIRS];
};

void bounds_measure(const struct cgroup_map *map, struct bounds *bounds);

/* A cap in OWN that does not bind OTHER too, or NULL. */
const struct group_cap *bounds_own_cap(const struct bounds *own, const struct bounds *other,
                                       enum controller controller);

/* Where programs put temporary files. NULL for a variable that is not set. */
const char *bounds_scratch_dir(size_t index);

bool host_has_swap(void);
