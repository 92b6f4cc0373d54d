/* Mounts as descriptors. These return -1 and set errno. */
#pragma once

#include <sys/mount.h>

#include "launcher/core/spec.h"

#define PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* A copy of what is at PATH and beneath, with ATTRIBUTES added. It is not yet attached. */
int copy_tree(int dir, const char *path, unsigned attributes);

/* OPTIONS is names and values in turn, ended by NULL. An empty value makes a flag. */
int new_filesystem(const char *type, const char *const *options, unsigned attributes);

int attach_tree(int tree, int point);

/* Makes MASK, a MOUNT_MASK, as NAME in DIR, and returns a tree to attach. */
int make_mask(int dir, const char *name, const struct mount *mask);
