#include "launcher/core/state/endings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define ENDING_FILE "ending"
#define ENDING_FORMAT "astbox ending 1"

enum {
    FIELD_EXIT_CODE,
    FIELD_OUTPUT,
    FIELD_MESSAGES,
    FIELD_COUNT
};

/* A stored field cannot be empty, so each gets a mark before it. The label comes last, as it is
 * what makes the ending known. */
void ending_store(const char *state, const struct run_label *label, const struct ending *ending)
{
    SCOPED(pool_free) struct pool pool = {0};
    found_runs older = lookup_all(&pool, state, COLLECTION_ENDINGS);
    for (size_t i = 0; i + MAX_ENDINGS <= older.count; i++)
        ending_remove(state, older.items[i].label.id);

    strings fields = {0};
    list_add(&pool, fields, pool_format(&pool, "=%d", ending->exit_code));
    list_add(&pool, fields, pool_format(&pool, "=%s", ending->output));
    list_add(&pool, fields, pool_format(&pool, "=%s", ending->messages));
    const char *path = collection_dir(&pool, state, COLLECTION_ENDINGS, label->id);
    SCOPED_FD dir =
        state_make_dirs(path) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fields_write(dir, ENDING_FILE, ENDING_FORMAT, &(const strings *){&fields}, 1) < 0 ||
        label_write(dir, label) < 0)
        ending_remove(state, label->id);
}

int ending_read(struct pool *pool, const struct found_run *run, struct ending *ending,
                struct error *err)
{
    const char *path = path_join(pool, run->dir, ENDING_FILE);
    strings fields = {0};
    if (fields_read(pool, AT_FDCWD, path, ENDING_FORMAT, &(strings *){&fields}, 1) < 0)
        return fail_errno(err, "run %s has ended, and %s cannot be read", run->label.id, path);
    if (fields.count != FIELD_COUNT)
        return fail(err, "run %s has ended, and %s is damaged", run->label.id, path);
    *ending = (struct ending){(int)strtol(fields.items[FIELD_EXIT_CODE] + 1, NULL, 10),
                              fields.items[FIELD_OUTPUT] + 1, fields.items[FIELD_MESSAGES] + 1};
    return 0;
}

void ending_remove(const char *state, const char *id)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = collection_dir(&pool, state, COLLECTION_ENDINGS, id);
    SCOPED_FD dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0)
        return;
    tree_empty(dir);
    (void)rmdir(path);
}
