#include "launcher/layers/watch/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/buf.h"

/* Returns the byte at ADDRESS, and sets *LENGTH to how many can be read there; or NULL. */
static const char *bytes_at(struct caller *caller, uint64_t address, size_t *length)
{
    size_t offset = address % CALLER_WINDOW_BYTES;
    if (!caller->is_filled || caller->start != address - offset) {
        caller->start = address - offset;
        struct iovec here = {caller->bytes, CALLER_WINDOW_BYTES};
        struct iovec there = {(void *)(uintptr_t)caller->start, CALLER_WINDOW_BYTES};
        caller->is_filled =
            process_vm_readv(caller->process, &here, 1, &there, 1, 0) == CALLER_WINDOW_BYTES;
    }
    *length = CALLER_WINDOW_BYTES - offset;
    return caller->is_filled ? caller->bytes + offset : NULL;
}

int caller_read_word(struct caller *caller, uint64_t address, uint64_t *word)
{
    for (size_t done = 0, length = 0; done < sizeof *word; done += length) {
        const char *bytes = bytes_at(caller, address + done, &length);
        if (!bytes)
            return -1;
        if (length > sizeof *word - done)
            length = sizeof *word - done;
        memcpy((char *)word + done, bytes, length);
    }
    return 0;
}

const char *caller_read_text(struct pool *pool, struct caller *caller, uint64_t address,
                             size_t most)
{
    SCOPED(buf_free) struct buf text = {0};
    for (bool ended = false; !ended && text.length < most;) {
        size_t length = 0;
        const char *bytes = bytes_at(caller, address + text.length, &length);
        if (!bytes)
            return NULL;
        if (length > most - text.length)
            length = most - text.length;
        ended = strnlen(bytes, length) < length;
        buf_add_n(&text, bytes, strnlen(bytes, length));
    }
    return pool_copy(pool, buf_text(&text));
}

const char *caller_absolute_path(struct pool *pool, const struct caller *caller, int base,
                                 const char *path)
{
    if (path[0] == '/')
        return path;
    char start[PATH_MAX + 1] = "";
    const char *link = base == AT_FDCWD
                           ? pool_format(pool, "/proc/%d/cwd", caller->process)
                           : pool_format(pool, "/proc/%d/fd/%d", caller->process, base);
    if (readlink(link, start, PATH_MAX) <= 0)
        return path;
    while (starts_with(path, "./"))
        path += strlen("./");
    return pool_format(pool, "%s%s%s", start, path[0] && !streq(start, "/") ? "/" : "", path);
}
