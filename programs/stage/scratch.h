/* Where the review merges: STAGE_MERGED holds the results, and a repository of astbox's own. That
 * has nobody's settings, so nothing that a workload wrote can configure git.
 *
 * Most reviews merge nothing, so the first is given no place to write and no git. All of these then
 * fail, and set `is_needed`. */
#pragma once

#include "programs/git/cat_file.h"
#include "programs/stage/protocol.h"

struct scratch {
    const struct stage *stage;
    bool can_write;
    const char *git; /* may be NULL */
    bool is_needed;
    int code; /* the errno of the first write that failed */

    struct git_repository repository;
    const char *common; /* the user's repository whose objects it borrows, or NULL */
    size_t hash_size;
    strings borrowed;
    struct cat_file reader;
    unsigned results;
};

/* Stores CONTENT as a result, and returns its number; or 0. */
unsigned scratch_add_result(struct scratch *scratch, const struct buf *content);

/* Writes the file NAME in the repository. */
bool scratch_put(struct scratch *scratch, const char *name, const struct buf *content);
bool scratch_get(struct scratch *scratch, const char *name, struct buf *content);

/* Lets git see the objects that the host and the stage have for CHECKOUT. */
bool scratch_borrow(struct scratch *scratch, const struct git_repository *checkout);
/* Makes CONTENT the repository's index, with the shared parts that it may need from CHECKOUT. */
bool scratch_put_index(struct scratch *scratch, const struct git_repository *checkout,
                       const change_list *changes, const struct buf *content);

/* Runs git in the repository. Returns its exit status, or -1. INPUT and OUTPUT may be NULL. */
int scratch_git(struct scratch *scratch, const char *const *words, const struct buf *input,
                struct buf *output);

enum lookup {
    LOOKUP_FAILED,
    LOOKUP_MISSING,
    LOOKUP_FOUND,
};

/* Reads PATH from COMMIT, which is "" for none, and ":0" for the index. */
enum lookup scratch_read_blob(struct scratch *scratch, const char *commit, const char *path,
                              struct blob *blob);
bool scratch_is_ancestor(struct scratch *scratch, const char *older, const char *newer);
