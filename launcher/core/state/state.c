#include "launcher/core/state/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/process.h"

enum {
    MAX_RECORD_BYTES = 256 * 1024 * 1024
};

int state_make_dirs(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    if (errno != ENOENT || state_make_dirs(path_parent(&pool, path)) < 0)
        return -1;
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -1;
}

int state_prepare(const char *state, struct error *err)
{
    struct stat itself;
    struct stat target;
    if (state_make_dirs(state) < 0 || lstat(state, &itself) < 0 || stat(state, &target) < 0)
        error_set(err, ERROR_FAILED, errno, "cannot make the state folder %s", state);
    else if (itself.st_uid != geteuid() || target.st_uid != geteuid() || !S_ISDIR(target.st_mode))
        error_set(err, ERROR_FAILED, 0, "the state folder %s is not a folder of your own", state);
    else
        return 0;
    return fail_advise(err, "set XDG_STATE_HOME to a folder that you can write");
}

/* Named by an FNV-1a hash. A workload does not choose the paths that it is shown, so it cannot aim
 * at a collision. */
const char *state_file_for(struct pool *pool, const char *directory, const char *path)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 0x100000001b3;
    return pool_format(pool, "%s/%016jx", directory, (uintmax_t)hash);
}

int state_replace(int dir, const char *path, const void *bytes, size_t length)
{
    SCOPED(buf_free) struct buf draft = {0};
    buf_format(&draft, "%s.%d", path, process_own_id());
    (void)unlinkat(dir, draft.data, 0);
    if (file_create(dir, draft.data, 0600, bytes, length) == 0 &&
        renameat(dir, draft.data, dir, path) == 0)
        return 0;
    int code = errno;
    (void)unlinkat(dir, draft.data, 0);
    errno = code;
    return -1;
}

int fields_write(int dir, const char *path, const char *format, const strings *const *lists,
                 size_t count)
{
    SCOPED(buf_free) struct buf bytes = {0};
    buf_add_n(&bytes, format, strlen(format) + 1);
    for (size_t i = 0; i < count; i++) {
        list_each(field, *lists[i])
            buf_add_n(&bytes, *field, strlen(*field) + 1);
        buf_add_char(&bytes, '\0');
    }
    return state_replace(dir, path, bytes.data, bytes.length);
}

int fields_read(struct pool *pool, int dir, const char *path, const char *format,
                strings *const *lists, size_t count)
{
    SCOPED(buf_free) struct buf bytes = {0};
    if (file_read(dir, path, MAX_RECORD_BYTES, &bytes) < 0)
        return -1;
    size_t finished = 0;
    if (streq(buf_text(&bytes), format)) {
        for (size_t at = strlen(format) + 1; at < bytes.length && finished < count;) {
            const char *field = bytes.data + at;
            if (*field)
                list_add(pool, *lists[finished], pool_copy(pool, field));
            else
                finished++;
            at += strlen(field) + 1;
        }
    }
    errno = EBADMSG;
    return finished == count ? 0 : -1;
}
