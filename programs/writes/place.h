/* Resolves a call's path as the caller's kernel would, and opens the same directory where it is
 * writable. The result is a path with no link, which the policy judges and the handlers act on. */
#pragma once

#include "programs/writes/call.h"

struct place {
    const char *path;
    const char *name;
    const char *tree; /* NULL if it lies in none, and then only `shown` is known of it */
    int dir;
    struct stat dir_status;
    struct stat status; /* the host's; all zeros where there is nothing */
    struct stat shown;  /* the sandbox's */
    bool is_covered;    /* by a mask or a held file */

    bool has_slash;  /* the path ended with one */
    bool climbs_out; /* it started in a tree, and has ".." in it */
    int descriptor;  /* the caller's that it names, as /proc/self/fd/N does; or -1 */
};

#define PLACE_UNSET                 \
    {                               \
        .dir = -1, .descriptor = -1 \
    }
void writes_place_close(struct place *place);
#define SCOPED_PLACE SCOPED(writes_place_close) struct place

enum lookup {
    LOOKUP_ENTRY, /* a name to make or remove */
    LOOKUP_LINK,  /* a file, or the link to it */
    LOOKUP_FILE,
};

/* Gives ANSWER_PASS where the kernel will fail the call by itself, as for an empty path. */
enum answer place_resolve(struct call *call, const struct operand *operand, enum lookup lookup,
                          struct place *place);
/* For a PATH that has no link, and lasts as long as PLACE. */
enum answer place_find(const struct write_broker *broker, const char *path, struct place *place);

/* Its name, with the slash that the caller gave it. Only for calls that never follow a link. */
const char *place_spelling(struct call *call, const struct place *place);
/* Opens the directory that holds it, as the sandbox sees it. */
int place_open_shown_dir(const struct write_broker *broker, const struct place *place);
