#include "common/stored.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    MAX_FIELDS_BYTES = 256 * 1024 * 1024
};

int state_replace(int dir, const char *path, const void *bytes, size_t length)
{
    SCOPED(buf_free) struct buf draft = {0};
    buf_format(&draft, "%s.%d", path, getpid());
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
    if (file_read(dir, path, MAX_FIELDS_BYTES, &bytes) < 0)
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
