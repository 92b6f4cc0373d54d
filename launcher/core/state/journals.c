#include "launcher/core/state/journals.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define JOURNAL_FILE "journal"
#define JOURNAL_FORMAT "astbox journal 1"
#define SUMMARY_FILE "summary"
#define SUMMARY_FORMAT "astbox summary 1"
#define SUMMARY_FIELDS(summary)                                                    \
    {                                                                              \
        &(summary)->changed, &(summary)->held, &(summary)->lost, &(summary)->bytes \
    }

/* The label comes last, as nobody can find the journal without it. */
int journal_dir_create(struct pool *pool, const char *state, const struct run_label *label,
                       strings trees, struct journal_dir *dir, struct error *err)
{
    *dir = (struct journal_dir){collection_dir(pool, state, COLLECTION_JOURNALS, label->id), -1,
                                trees};
    if (state_make_dirs(dir->path) < 0 ||
        (dir->fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        flock(dir->fd, LOCK_EX) < 0 || mkdirat(dir->fd, JOURNAL_DATA_DIR, 0700) < 0 ||
        fields_write(dir->fd, JOURNAL_FILE, JOURNAL_FORMAT, &(const strings *){&trees}, 1) < 0 ||
        label_write(dir->fd, label) < 0)
        return fail_errno(err, "cannot write in %s", dir->path);
    return 0;
}

int journal_dir_open(struct pool *pool, const char *path, struct journal_dir *dir,
                     struct error *err)
{
    *dir = (struct journal_dir){path, .fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (dir->fd < 0)
        return fail_errno(err, "cannot open %s", path);
    if (fields_read(pool, dir->fd, JOURNAL_FILE, JOURNAL_FORMAT, &(strings *){&dir->trees}, 1) < 0)
        return fail(err, "%s is damaged, or is not in the format '" JOURNAL_FORMAT "'", path);
    return 0;
}

void journal_dir_remove(struct journal_dir *dir)
{
    if (dir->fd >= 0) {
        (void)unlinkat(dir->fd, LABEL_FILE, 0);
        tree_empty(dir->fd);
    }
    if (dir->path)
        (void)rmdir(dir->path);
    journal_dir_close(dir);
}

void journal_dir_close(struct journal_dir *dir)
{
    fd_close(&dir->fd);
}

int journal_summary_write(int dir, const struct journal_summary *summary)
{
    SCOPED(pool_free) struct pool pool = {0};
    const uint64_t *const fields[] = SUMMARY_FIELDS(summary);
    strings texts = {0};
    array_each(field, fields)
        list_add(&pool, texts, pool_format(&pool, "%" PRIu64, **field));
    return fields_write(dir, SUMMARY_FILE, SUMMARY_FORMAT, &(const strings *){&texts}, 1);
}

int journal_summary_read(int dir, struct journal_summary *summary)
{
    SCOPED(pool_free) struct pool pool = {0};
    uint64_t *const fields[] = SUMMARY_FIELDS(summary);
    strings texts = {0};
    if (fields_read(&pool, dir, SUMMARY_FILE, SUMMARY_FORMAT, &(strings *){&texts}, 1) < 0)
        return -1;
    errno = EBADMSG;
    if (texts.count != COUNT(fields))
        return -1;
    for (size_t i = 0; i < texts.count; i++)
        *fields[i] = strtoull(texts.items[i], NULL, 10);
    return 0;
}
