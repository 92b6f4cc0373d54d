/* The mounts that the calling process can see. */
#pragma once

#include "common/mounts.h"

enum {
    MAX_MOUNT_POINTS = 1024
};

/* Those that can hold files of the host's, so not /proc, /sys and their like. "/" is always one. */
strings mounts_with_files(struct pool *pool);

/* Whether it is 9p, NFS, FUSE or the like. Its device number then says nothing of whose files it
 * shows. */
bool mount_is_served(const struct mounted *mount);

/* Whether PATH lies within a mount that a file server outside this kernel provides. */
bool mounts_serve(const char *path);
