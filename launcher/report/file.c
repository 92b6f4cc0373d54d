#include "launcher/report/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/random.h"
#include "launcher/host/resolve.h"
#include "launcher/supervise/stall.h"
#include "probe/witness/witness.h"

static int open_folder(struct pool *pool, const struct host *host, const char *workspace,
                       struct report_file *file, struct error *err)
{
    struct resolved folder;
    struct resolved untrusted;
    if (resolve_path(pool, path_parent(pool, file->path), &folder) < 0)
        return fail_input_errno(err, "cannot reach %s", file->path);
    if (host_expand(pool, host, host->current_folder, workspace, &workspace, err) == 0 &&
        resolve_existing(pool, workspace, &untrusted)) {
        list_each(link, folder.links) {
            if (path_within(link->path, untrusted.path) &&
                !path_within(folder.path, untrusted.path))
                return fail_input(err,
                                  "%s is a link that a sandbox could have made; name %s itself",
                                  link->path, folder.path);
        }
    }
    file->path = path_join(pool, folder.path, path_name(file->path));
    file->folder = fd_open_beneath(AT_FDCWD, folder.path, O_PATH | O_DIRECTORY);
    struct stat status;
    if (file->folder < 0 || faccessat(file->folder, ".", W_OK, AT_EACCESS) < 0)
        return fail_input_errno(err, "cannot write in %s", folder.path);
    if (lstat(file->path, &status) == 0 && S_ISDIR(status.st_mode))
        return fail_input(err, "%s is a folder", file->path);
    return 0;
}

int report_file_open(struct pool *pool, const struct host *host, const char *workspace,
                     const char *path, struct report_file *file, struct error *err)
{
    if (host_expand(pool, host, host->current_folder, path, &file->path, err) < 0)
        return -1;
    bool is_stream = (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/")) ||
                     starts_with(path, "/proc/");
    if (!is_stream)
        return open_folder(pool, host, workspace, file, err);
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
    if (file_create(file->folder, draft, DEFFILEMODE, text.data, text.length) == 0 &&
        renameat(file->folder, draft, file->folder, path_name(file->path)) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot write the report to %s", file->path);
    (void)unlinkat(file->folder, draft, 0);
    return -1;
}

void report_file_close(struct report_file *file)
{
    fd_close(&file->folder);
    fd_close(&file->stream);
}
