/* The evidence for L3:4. The probe writes a file in the workspace, and the witness checks for it:
 *
 *     witness_set_workspace → probe_run → witness_check_write → probe_remove_write
 *
 * Without the first step, these checks make no system call and are not applicable. Without the
 * third, the write counts as having reached the host. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "common/base.h"

#define CANARY_WRITE_PREFIX ".astbox-canary-"

enum {
    CANARY_MAX_FILESYSTEMS = 1024
};

/* Plain data, so that it can be sent. */
struct canary_workspace {
    char path[PATH_MAX]; /* empty if the witness names none */
    dev_t root_device;
    ino_t root_inode;
    uint32_t filesystem_count; /* 0 if the witness could not list them all */
    uint32_t filesystems[CANARY_MAX_FILESYSTEMS];
};

struct canaries;
struct findings;

/* Before the sandbox mounts anything where the witness can see it. PATH is absolute. */
void witness_set_workspace(struct canaries *canaries, const char *path);

/* Corrects the probe's FINDINGS by what is on the host, and removes the file if it is there. */
void witness_check_write(const struct canaries *canaries, struct findings *findings);

/* Removes the probe's file inside a sandbox that goes on to run a command. */
void probe_remove_write(const struct canaries *canaries);
