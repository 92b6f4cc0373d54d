#include "launcher/modules/audit/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/modules/audit/record.h"

int record_find(struct pool *pool, const char *state, const char *word, struct stored_record *found,
                struct error *err)
{
    struct found_run run;
    struct stat status;
    if (lookup_run(pool, state, COLLECTION_RECORDS, word, &run, err) == 0) {
        found->path = path_join(pool, run.dir, RECORD_FILE);
        found->run = run.label.id;
    } else if (strchr(word, '/') || lstat(word, &status) == 0) {
        found->path = word;
    } else {
        return fail_advise(err, "a run keeps one when its target names L7");
    }
    /* A pipe will do, but one that nobody writes to must not hang the opening. */
    found->fd = open(found->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (found->fd < 0 || fcntl(found->fd, F_SETFL, 0) < 0)
        return fail_input_errno(err, "cannot open the record %s", found->path);
    return 0;
}

void stored_record_close(struct stored_record *record)
{
    fd_close(&record->fd);
}

int record_remove(const char *dir, struct error *err)
{
    SCOPED_FD fd = open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        tree_empty(fd);
    return rmdir(dir) < 0 && errno != ENOENT ? fail_errno(err, "cannot remove %s", dir) : 0;
}
