/* Masks a file in a sandbox that is already running. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "common/error.h"
#include "launcher/sandbox/mounting.h"

/* Handles on a sandbox's view of the filesystem. They keep its mounts alive. */
struct view {
    int root;
    int mounts; /* its mount namespace; or -1 if it has none */
};

#define VIEW_UNSET               \
    {                            \
        .root = -1, .mounts = -1 \
    }

/* PROCESS is one inside that can be inspected. */
int view_open(struct view *view, pid_t process, bool has_mounts, struct error *err);
void view_close(struct view *view);

/* Whether a mask stands at PATH, in place of the host's file with the status REAL. */
bool view_is_masked(const struct view *view, const char *path, const struct stat *real);

/* Returns whether the mask is then seen to be there. */
bool view_add_mask(const struct view *view, const char *path, const struct stat *real,
                   const struct mask *mask);

/* Whether a process beneath INIT has that file open or mapped, or could reach it through mounts of
 * its own. */
bool view_has_holder(const struct view *view, pid_t init, const char *path,
                     const struct stat *real);
