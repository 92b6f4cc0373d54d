#include "common/checked.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static _Thread_local struct error unanswered;

/* Each says that nothing of use is there, or that a sandbox could not get at it either. EPERM is
 * not among them: sshfs and virus scanners give it for failures that pass. */
bool checked_is_answer(int code)
{
    static const int answers[] = {ENOENT, ENOTDIR, EISDIR, ELOOP,    ENAMETOOLONG,
                                  EACCES, EROFS,   ENOKEY, EINVAL,   EFBIG,
                                  ENXIO,  ENODEV,  ESRCH,  ENOTCONN, EOPNOTSUPP};
    array_each(answer, answers) {
        if (code == *answer)
            return true;
    }
    return false;
}

int checked_note_at(int result, int dir, const char *path)
{
    int code = errno;
    if (result >= 0 || unanswered.code != 0 || checked_is_answer(code))
        return result;
    char link[32];
    char base[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", dir);
    bool has_base = dir >= 0 && readlink(link, base, sizeof base - 1) > 0;
    error_set(&unanswered, ERROR_FAILED, code, "cannot look at %s%s%s", base,
              has_base && *path && *path != '/' ? "/" : "", path);
    errno = code;
    return result;
}

int checked_stat(const char *path, struct stat *status)
{
    return checked_note(stat(path, status), path);
}

int checked_lstat(const char *path, struct stat *status)
{
    return checked_note(lstat(path, status), path);
}

int checked_lstat_at(int dir, const char *path, struct stat *status)
{
    return checked_note_at(fstatat(dir, path, status, AT_SYMLINK_NOFOLLOW), dir, path);
}

int checked_access(const char *path, int mode)
{
    return checked_note(access(path, mode), path);
}

DIR *checked_opendir(const char *path)
{
    DIR *dir = opendir(path);
    (void)checked_note(dir ? 0 : -1, path);
    return dir;
}

int checked_result(struct error *err)
{
    if (unanswered.code == 0)
        return 0;
    *err = unanswered;
    unanswered.code = 0;
    return -1;
}
