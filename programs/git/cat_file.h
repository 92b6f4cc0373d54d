/* Reads blobs through `git cat-file --batch`. A repository may be a workload's, so git can read
 * nothing but that repository and can start nothing else. For use in a confined helper. */
#pragma once

#include <stdio.h>

#include "common/buf.h"
#include "common/helper.h"
#include "programs/git/repository.h"

struct cat_file {
    const char *program;    /* may be NULL */
    const strings *configs; /* other files that git may read */
    const char *gitdir;
    struct helper process;
    int64_t started_ms;
    int requests;
    FILE *replies; /* NULL if git is not running, or has failed */
};

struct blob {
    char id[65];
    bool is_too_large; /* and so it has no content here */
    struct buf content;
};

struct cat_file cat_file_new(const char *program, const strings *configs);
/* Starts git for REPOSITORY, unless it runs for that one and has time left. */
void cat_file_use(struct cat_file *git, const struct git_repository *repository);
bool cat_file_works(const struct cat_file *git);
void cat_file_close(struct cat_file *git);

/* Reads REVISION:PATH, of at most LIMIT bytes. False if there is no such blob, or git has failed.
 */
bool cat_file_read(struct cat_file *git, const char *revision, const char *path, size_t limit,
                   struct blob *blob);
bool cat_file_has(struct cat_file *git, const char *id);
/* Fills in the id that what FD holds would have. GIT is not in use, and is closed again. */
bool cat_file_hash(struct cat_file *git, const struct git_repository *repository, int fd,
                   struct blob *blob);
void blob_free(struct blob *blob);

/* For a confined helper: becomes git, with WORDS after its own options. Git then uses no
 * configuration but the repository's, and runs no hook and no monitor. INDEX is a file in GITDIR.
 */
_Noreturn void git_exec(const char *program, const char *gitdir, const char *index,
                        const char *const *words);
