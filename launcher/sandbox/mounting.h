/* Mounts as descriptors. These return -1 and set errno. */
#pragma once

#include <stdbool.h>
#include <sys/mount.h>
#include <sys/types.h>

#define PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* A copy of what is at PATH and beneath, with ATTRIBUTES added. It is not yet attached. */
int copy_tree(int dir, const char *path, unsigned attributes);

/* OPTIONS is names and values in turn, ended by NULL. An empty value makes a flag. */
int new_filesystem(const char *type, const char *const *options, unsigned attributes);

int attach_tree(int tree, int point);

struct mask {
    mode_t original;  /* the mode of what it is to be mounted over */
    const char *text; /* its content, or a link's target */
    bool is_unreadable;
    bool is_writable; /* what is written stays in the mask */
};

/* Makes it as NAME in DIRECTORY, and returns a tree to attach. */
int make_mask(int directory, const char *name, const struct mask *mask);
