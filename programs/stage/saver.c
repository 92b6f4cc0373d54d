#include "programs/stage/saver.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "programs/stage/protocol/list.h"

enum {
    MAX_TEXT_FILES = 100 * 1000,
    MAX_TEXT_BYTES = 256 * 1024 * 1024,
    MAX_SPARE_FILES = 2000,
    MAX_SPARE_BYTES = 32 * 1024 * 1024,
};

int saver_start(struct saver *saver, const struct stage *stage, struct error *err)
{
    *saver = (struct saver){stage, .text = {MAX_TEXT_FILES, MAX_TEXT_BYTES},
                            .spare = {MAX_SPARE_FILES, MAX_SPARE_BYTES}};
    bool is_continued = faccessat(stage->fd, STAGE_EARLIER_FILE, F_OK, 0) == 0;
    return is_continued ? changes_load(stage, STAGE_EARLIER_FILE, &saver->earlier, err) : 0;
}

/* A time with no fraction is from a filesystem that rounds down, by as much as two seconds. */
bool changed_since(const struct stat *status, int64_t since_ns)
{
    struct timespec latest = status->st_ctim;
    latest.tv_sec += latest.tv_nsec == 0 ? 2 : 0;
    return timespec_ns(latest) >= since_ns;
}

/* A change to a directory's entries updates its ctime and mtime, and a rename only its ctime. */
bool moved_since(const struct stat *status, int64_t since_ns)
{
    return changed_since(status, since_ns) && (status->st_ctim.tv_sec != status->st_mtim.tv_sec ||
                                               status->st_ctim.tv_nsec != status->st_mtim.tv_nsec);
}

bool saver_was_covered(const struct saver *saver, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (changes_find(&saver->earlier, path))
        return true;
    while (saver->earlier.count > 0 && !streq(path, "/")) {
        path = path_parent(&pool, path);
        const struct change *above = changes_find(&saver->earlier, path);
        if (above && !S_ISDIR(above->after))
            return true;
    }
    return false;
}

int read_unchanged(const char *path, size_t limit, int64_t since_ns, struct base *base)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return -1;
    /* A secret that has just appeared must not be opened, or the monitor would report a leak. */
    errno = EINVAL;
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size > limit ||
        changed_since(&status, since_ns))
        return -1;
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fd_read_all(fd, limit, &base->content) < 0 || fstat(fd, &status) < 0)
        return -1;
    base->mode = status.st_mode;
    errno = ESTALE;
    return changed_since(&status, since_ns) ? -1 : 0;
}

/* An old file in a directory that was renamed into place is new at its path. */
static bool is_in_moved_dir(const char *top, const char *path, int64_t since_ns)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (struct stat status; !streq(path, top);) {
        path = path_parent(&pool, path);
        if (lstat(path, &status) < 0 || moved_since(&status, since_ns))
            return true;
    }
    return false;
}

static bool spend(struct budget *budget, size_t bytes)
{
    if (budget->files == 0 || bytes > budget->bytes)
        return false;
    budget->files--;
    budget->bytes -= bytes;
    return true;
}

bool saver_save(struct saver *saver, size_t tree, const char *path, bool is_modified)
{
    const struct stage *stage = saver->stage;
    if ((!is_modified && saver->spare.files == 0) || stage_is_home(stage, tree))
        return false;
    if (base_identity(stage, BASE_FILE, path)) {
        (void)spend(is_modified ? &saver->text : &saver->spare, 0);
        return true;
    }
    SCOPED(base_free) struct base base = {0};
    if (saver_was_covered(saver, path) || stage_is_fixed(stage, tree, path) ||
        read_unchanged(path, is_modified ? BASE_MAX_FILE_BYTES : saver->spare.bytes / 2,
                       stage->since_ns, &base) < 0 ||
        is_in_moved_dir(stage->trees.items[tree], path, stage->since_ns))
        return false;
    bool can_merge = is_modified && content_is_text(&base.content);
    return spend(can_merge ? &saver->text : &saver->spare, base.content.length) &&
           base_write(stage, BASE_FILE, path, path, &base) == 0;
}
