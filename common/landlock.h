/* Landlock's rule sets. The numbers are spelled out because a distribution's headers are often
 * older than its kernel. */
#pragma once

#include "common/base.h"

enum landlock_access {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_DIR = 1 << 3,
    REMOVE_DIR = 1 << 4,
    REMOVE_FILE = 1 << 5,
    MAKE_CHAR = 1 << 6,
    MAKE_DIR = 1 << 7,
    MAKE_REGULAR = 1 << 8,
    MAKE_BLOCK = 1 << 11,
    MAKE_SYMLINK = 1 << 12,
    ALL_OF_ABI_1 = (1 << 13) - 1,
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    IOCTL_DEV = 1 << 15,
    RESOLVE_UNIX = 1 << 16, /* sockets made inside stay reachable without it */
};

/* The kernel's ABI, or 0 if it has no Landlock. Returns -1 with errno if that cannot be told. */
int landlock_abi(void);

/* Every right to files that ABI has. */
uint64_t landlock_file_rights(int abi);
/* A rule set that withholds FILES until a rule grants them. As far as ABI can, it also keeps
 * signals and abstract sockets from leaving, and if asked, stops TCP's bind and connect. */
int landlock_new_ruleset(int abi, uint64_t files, bool stops_tcp);
/* Grants ACCESS beneath FD. If that is not a directory, the rights over directories are left out.
 */
int landlock_allow(int ruleset, int fd, uint64_t access);
int landlock_restrict(int ruleset);
