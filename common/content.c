#include "common/content.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

int content_copy(int from, int to, off_t size)
{
    return content_copy_part(from, to, 0, size);
}

int content_copy_part(int from, int to, off_t at, off_t size)
{
    while ((at = lseek(from, at, SEEK_DATA)) >= 0 && at < size) {
        off_t end = lseek(from, at, SEEK_HOLE);
        if (end < 0 || lseek(to, at, SEEK_SET) < 0)
            return -1;
        for (end = MIN(end, size); at < end;) {
            errno = ESTALE; /* if it has shrunk meanwhile */
            if (sendfile(to, from, &at, (size_t)(end - at)) <= 0)
                return -1;
        }
    }
    return at >= 0 || errno == ENXIO ? ftruncate(to, size) : -1;
}

bool content_matches(int left, int right)
{
    char first[32 * 1024];
    char second[sizeof first];
    for (off_t at = 0;;) {
        ssize_t length = pread(left, first, sizeof first, at);
        if (length < 0 || pread(right, second, sizeof second, at) != length ||
            memcmp(first, second, (size_t)length) != 0)
            return false;
        if (length == 0)
            return true;
        at += length;
    }
}
