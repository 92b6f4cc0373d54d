#include "programs/git/files.h"

#include "common/checked.h"
#include "common/fd.h"

int git_open(const struct git_opener *opener, const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return checked_note(fd < 0 && errno == EACCES && opener ? opener->open(opener->data, path) : fd,
                        path);
}

int git_read_fd(int fd, const char *path, size_t limit, struct buf *out)
{
    struct stat status;
    if (fd < 0 || checked_note(fstat(fd, &status), path) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? checked_note(fd_read_all(fd, limit, out), path) : -1;
}

int git_read(const struct git_opener *opener, const char *path, size_t limit, struct buf *out)
{
    SCOPED_FD fd = git_open(opener, path);
    return git_read_fd(fd, path, limit, out);
}
