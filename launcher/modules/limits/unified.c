/* What cgroup v2 asks of a parent: it was handed the controllers, it passes them on, and, unless it
 * is the root, it holds no process itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "launcher/modules/limits/parent.h"

static bool can_write(struct pool *pool, const char *dir, const char *file)
{
    const char *path = path_join(pool, dir, file);
    return checked_note(faccessat(AT_FDCWD, path, W_OK, AT_EACCESS), path) == 0;
}

/* The first wanted controller that FILE does not list, or NULL. */
static const char *first_missing(struct pool *pool, const struct parents *parents, const char *dir,
                                 const char *file)
{
    const char *listed = cgroup_read(pool, dir, file);
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        const char *name = controller_name(controller);
        if (parents->wanted[controller] && !(listed && cgroup_lists(listed, name)))
            return name;
    }
    return NULL;
}

static int fail_controller(struct pool *pool, const struct parents *parents, const char *dir,
                           const char *name, struct error *err)
{
    const char *top = parents->callers.places[CONTROLLER_IO].mount->point;
    error_set(err, ERROR_FAILED, 0, "the %s controller is not enabled for %s", name, dir);
    if (strstr(dir, "/user@"))
        return fail_advise(err, "run 'sudo systemctl edit user@.service', add "
                                "'Delegate=cpu io memory pids' under [Service], and log in again");
    if (streq(dir, top))
        return fail_advise(err,
                           "boot a kernel that has it, without cgroup_disable=%s, or have the "
                           "container's host delegate it",
                           name);
    const char *files = "";
    for (const char *at = dir; !streq(at, top);) {
        at = path_parent(pool, at);
        const char *enabled = cgroup_read(pool, at, "cgroup.subtree_control");
        if (enabled && cgroup_lists(enabled, name))
            break;
        files = pool_format(pool, " %s/cgroup.subtree_control%s", at, files);
    }
    return fail_advise(err, "run 'echo +%s | sudo tee%s'", name, files);
}

/* To move a process, the kernel wants the right to write where the two paths part. */
static int check_rights(struct pool *pool, const struct parents *parents, const char *dir,
                        struct error *err)
{
    if (!can_write(pool, dir, ".") || !can_write(pool, dir, "cgroup.procs")) {
        error_set(err, ERROR_FAILED, errno, "%s is not delegated to you", dir);
        return fail_advise(err,
                           "run 'G=%s/astbox; sudo mkdir -p $G/shell && sudo chown -R %u $G && "
                           "echo $$ | sudo tee $G/shell/cgroup.procs', then astbox from that shell",
                           dir, geteuid());
    }
    const char *own = parents->callers.places[CONTROLLER_IO].dir;
    const char *shared = dir;
    while (!parents->is_scope && !path_within(own, shared))
        shared = path_parent(pool, shared);
    if (can_write(pool, shared, "cgroup.procs"))
        return 0;
    return fail(err,
                "astbox runs in %s, from where only root can move a process into %s; run "
                "'G=%s/shell; mkdir -p $G && echo $$ | sudo tee $G/cgroup.procs' first",
                own, dir, dir);
}

static bool are_own_processes(struct pool *pool, const char *members)
{
    strings ids = text_split(pool, members, "\n");
    list_each(id, ids) {
        if (!process_is_own((int)strtol(*id, NULL, 10)))
            return false;
    }
    return true;
}

int unified_check(struct pool *pool, struct parents *parents, const char *dir, struct error *err)
{
    if (check_rights(pool, parents, dir, err) < 0)
        return -1;
    const char *type = cgroup_read(pool, dir, "cgroup.type"); /* the root has none */
    if (type && !streq(type, "domain"))
        return fail(err,
                    "%s is of type '%s', so no group beneath it can hold processes; give "
                    "--cgroup-parent one of type 'domain'",
                    dir, type);
    const char *missing = first_missing(pool, parents, dir, "cgroup.controllers");
    if (missing)
        return fail_controller(pool, parents, dir, missing, err);

    /* Asked beforehand, as the kernel would accept cpu and pids, and then refuse memory. */
    const char *members = type ? cgroup_read(pool, dir, "cgroup.procs") : "";
    if (!members)
        return fail_errno(err, "cannot list the processes in %s", dir);
    parents->must_move_to_leaf = *members && are_own_processes(pool, members);
    if (!*members || parents->must_move_to_leaf)
        return 0;
    return fail(err,
                "%s holds processes, so cgroup v2 lets it have no children with limits; move them "
                "to a leaf with 'cd %s && mkdir -p leaf && xargs -n1 <cgroup.procs "
                ">leaf/cgroup.procs', or give --cgroup-parent an empty group",
                dir, dir);
}

int unified_enable(struct pool *pool, const struct parents *parents, const char *dir,
                   struct error *err)
{
    if (!first_missing(pool, parents, dir, "cgroup.subtree_control"))
        return 0;
    SCOPED(buf_free) struct buf change = {0};
    for (int controller = 0; controller < CONTROLLER_COUNT; controller++) {
        if (parents->wanted[controller])
            buf_format(&change, "%s+%s", change.length ? " " : "", controller_name(controller));
    }
    const char *file = path_join(pool, dir, "cgroup.subtree_control");
    if (file_write(AT_FDCWD, file, buf_text(&change)) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot enable controllers in %s", dir);
    if (err->code == EINVAL && parents->wanted[CONTROLLER_CPU])
        return fail_advise(err, "this kernel refuses cpu while a real-time process is in a group "
                                "beneath it; 'ps -eLo pid,cls,cgroup' shows them as FF or RR");
    return fail_advise(err, "run 'echo %s | sudo tee %s'", buf_text(&change), file);
}
