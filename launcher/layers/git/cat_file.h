/* Reads blobs through `git cat-file --batch`. A repository may be a workload's, so git can read
 * nothing but that repository and can start nothing else. For use in a confined helper. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "common/buf.h"
#include "launcher/layers/git/repository.h"

struct cat_file {
    const char *program; /* may be NULL */
    int landlock_abi;
    const strings *configs; /* other files that git may read */
    const char *gitdir;
    pid_t process;
    int requests;
    FILE *replies; /* NULL if git is not running, or has failed */
};

struct blob {
    char id[65];
    struct buf content;
};

struct cat_file cat_file_new(const char *program, int landlock_abi, const strings *configs);
/* Starts git for REPOSITORY, unless that was the last one. */
void cat_file_use(struct cat_file *git, const struct git_repository *repository);
bool cat_file_works(const struct cat_file *git);
void cat_file_close(struct cat_file *git);

/* Reads REVISION:PATH. False if there is no such blob of at most LIMIT bytes, or git has failed. */
bool cat_file_read(struct cat_file *git, const char *revision, const char *path, size_t limit,
                   struct blob *blob);
/* Whether REPOSITORY has an object with what FD holds. */
bool cat_file_has_content(struct cat_file *git, const struct git_repository *repository, int fd);
void blob_free(struct blob *blob);

/* For a confined child: becomes git, with WORDS after its own options. Git then uses no
 * configuration but the repository's, and runs no hook and no monitor. */
_Noreturn void git_exec(const char *program, const char *gitdir, const char *const *words);
