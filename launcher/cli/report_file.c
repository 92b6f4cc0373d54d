#include "launcher/cli/report_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/random.h"
#include "common/resolve.h"
#include "common/stall.h"
#include "probe/witness/witness.h"

static int open_dir(struct pool *pool, const struct host *host, const char *workspace,
                    struct report_file *file, struct error *err)
{
    struct resolved dir;
    struct resolved untrusted;
    if (resolve_path(pool, path_parent(pool, file->path), &dir) < 0)
        return fail_input_errno(err, "cannot reach %s", file->path);
    if (host_expand(pool, host, host->current_dir, workspace, &workspace, err) == 0 &&
        resolve_existing(pool, workspace, &untrusted)) {
        list_each(link, dir.links) {
            if (path_within(link->path, untrusted.path) && !path_within(dir.path, untrusted.path))
                return fail_input(err,
                                  "%s is a link that a sandbox could have made; name %s itself",
                                  link->path, dir.path);
        }
    }
    file->path = path_join(pool, dir.path, path_name(file->path));
    file->dir = fd_open_beneath(AT_FDCWD, dir.path, O_PATH | O_DIRECTORY);
    struct stat status;
    if (file->dir < 0 || faccessat(file->dir, ".", W_OK, AT_EACCESS) < 0)
        return fail_input_errno(err, "cannot write in %s", dir.path);
    if (lstat(file->path, &status) == 0 && S_ISDIR(status.st_mode))
        return fail_input(err, "%s is a folder", file->path);
    return 0;
}

int report_file_open(struct pool *pool, const struct host *host, const char *workspace,
                     const char *path, struct report_file *file, struct error *err)
{
    if (host_expand(pool, host, host->current_dir, path, &file->path, err) < 0)
        return -1;
    bool is_stream = (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/")) ||
                     starts_with(path, "/proc/");
    if (!is_stream)
        return open_dir(pool, host, workspace, file, err);
    file->stream = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return file->stream < 0 ? fail_input_errno(err, "cannot open %s", path) : 0;
}

int report_file_write(const struct report_file *file, const json_t *report, struct error *err)
{
    SCOPED(buf_free) struct buf text = {0};
    json_render(&text, report);
    if (file->stream >= 0)
        return stall_write_all(file->stream, text.data, text.length) < 0
                   ? fail_errno(err, "cannot write the report to %s", file->path)
                   : 0;

    char draft[] = ".astbox-report-0123456789ab";
    if (random_hex(draft + strlen(".astbox-report-"), strlen("0123456789ab"), err) < 0)
        return -1;
    if (file_create(file->dir, draft, DEFFILEMODE, text.data, text.length) == 0 &&
        renameat(file->dir, draft, file->dir, path_name(file->path)) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot write the report to %s", file->path);
    (void)unlinkat(file->dir, draft, 0);
    return -1;
}

void report_file_close(struct report_file *file)
{
    fd_close(&file->dir);
    fd_close(&file->stream);
}
