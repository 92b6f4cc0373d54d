#include "common/look.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static _Thread_local struct error unanswered;

/* Each says that nothing of use is there, or that a sandbox could not get at it either. EPERM is
 * not among them: sshfs and virus scanners give it for failures that pass. */
bool look_is_answer(int code)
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

int look_note_at(int result, int folder, const char *path)
{
    int code = errno;
    if (result >= 0 || unanswered.code != 0 || look_is_answer(code))
        return result;
    char link[32];
    char base[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    bool has_base = folder >= 0 && readlink(link, base, sizeof base - 1) > 0;
    error_set(&unanswered, ERROR_FAILED, code, "cannot look at %s%s%s", base,
              has_base && *path && *path != '/' ? "/" : "", path);
    errno = code;
    return result;
}

int look_stat(const char *path, struct stat *status)
{
    return look_note(stat(path, status), path);
}

int look_lstat(const char *path, struct stat *status)
{
    return look_note(lstat(path, status), path);
}

int look_lstat_at(int folder, const char *path, struct stat *status)
{
    return look_note_at(fstatat(folder, path, status, AT_SYMLINK_NOFOLLOW), folder, path);
}

int look_access(const char *path, int mode)
{
    return look_note(access(path, mode), path);
}

DIR *look_opendir(const char *path)
{
    DIR *dir = opendir(path);
    (void)look_note(dir ? 0 : -1, path);
    return dir;
}

int look_check(struct error *err)
{
    if (unanswered.code == 0)
        return 0;
    *err = unanswered;
    unanswered.code = 0;
    return -1;
}
