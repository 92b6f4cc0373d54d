/* Who the sandbox is. An ordinary user's is that user, under the name of root if the profile asks.
 * Root's is root only inside: backend/namespace/idmap.c maps it to an unprivileged id. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/confine/steps.h"

int identity_write_map(const char *process, const char *file, unsigned inside, unsigned outside)
{
    char path[64];
    char line[64];
    (void)snprintf(path, sizeof path, "/proc/%s/%s", process, file);
    (void)snprintf(line, sizeof line, "%u %u 1\n", inside, outside);
    return file_write(AT_FDCWD, path, line);
}

/* Raw calls, as libc's would look for threads that this copy of the process does not have. */
int identity_become_root_inside(void)
{
    if (syscall(SYS_setgroups, 0, NULL) < 0 || syscall(SYS_setresgid, 0, 0, 0) < 0)
        return -1;
    return (int)syscall(SYS_setresuid, 0, 0, 0);
}

static int take_unprivileged_id(const struct inside *inside, struct error *err)
{
    struct init_request maps_are_written;
    if (channel_receive(inside->channels.control, &maps_are_written, sizeof maps_are_written) < 0)
        return fail_errno(err, "L1: the supervisor did not finish the set-up");
    if (identity_become_root_inside() < 0)
        return fail_errno(err, "L1: cannot give up root's identity");
    return 0;
}

static int map_own_id(const struct spec *spec, struct error *err)
{
    bool is_root = spec->is_root_inside;
    if (file_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        identity_write_map("self", "uid_map", is_root ? 0 : spec->uid, spec->uid) < 0 ||
        identity_write_map("self", "gid_map", is_root ? 0 : spec->gid, spec->gid) < 0)
        return fail_errno(err, "L1: cannot map your id into a user namespace");
    return 0;
}

int identity_assume(const struct inside *inside, struct error *err)
{
    if (inside->spec->unprivileged_id)
        return take_unprivileged_id(inside, err);
    return inside->spec->namespaces & CLONE_NEWUSER ? map_own_id(inside->spec, err) : 0;
}
