/* Starts the write broker, and confines it. It cannot be under Landlock, which would keep it from
 * reading the workload's memory. So it has a root of its own, which holds only the brokered trees
 * and /proc. It has the workload's identity, in the sandbox's user namespace, and is in none of the
 * other namespaces: the workload can neither see it nor signal it. */
#include <fcntl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/backend/namespace/namespace.h"
#include "launcher/confine/mounting.h"
#include "launcher/confine/steps.h"

static int make_dirs(int root, const char *path)
{
    if (mkdirat(root, path + 1, 0755) == 0 || errno == EEXIST)
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    if (errno != ENOENT || make_dirs(root, path_parent(&pool, path)) < 0)
        return -1;
    return mkdirat(root, path + 1, 0755);
}

static int attach_at(int root, const char *path, int *tree, unsigned attributes)
{
    struct mount_attr change = {.attr_set = attributes};
    SCOPED_FD point = make_dirs(root, path) < 0 ? -1 : fd_open_beneath(root, path, O_PATH);
    int result = point < 0 || mount_setattr(*tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                                            sizeof change) < 0
                     ? -1
                     : attach_tree(*tree, point);
    fd_close(tree);
    return result;
}

/* A descriptor that the broker hands out keeps the flags of the mount that it was opened on. */
static unsigned attributes_of(const struct spec *spec)
{
    return PLAIN | (spec->tools.forbids_written_code ? MOUNT_ATTR_NOEXEC : 0);
}

static int enter_own_root(const struct local_sandbox *local, int proc)
{
    const struct spec *spec = local->request.spec;
    SCOPED_FD point = open("/proc", O_PATH | O_CLOEXEC);
    SCOPED_FD root = new_filesystem("tmpfs", (const char *[]){"mode", "0755", NULL}, PLAIN);
    if (point < 0 || root < 0 || attach_tree(root, point) < 0 ||
        attach_at(root, "/proc", &proc, PLAIN | MOUNT_ATTR_RDONLY) < 0)
        return -1;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (mount->is_brokered &&
            attach_at(root, mount->path, &local->broker_trees[i], attributes_of(spec)) < 0)
            return -1;
    }
    if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0)
        return -1;
    return umount2(".", MNT_DETACH);
}

/* Reading a caller's memory needs the first if Yama is on, or the caller is undumpable. It raises
 * the second only to save or list a file that the workload has closed to its owner. */
static int keep_two_capabilities(void)
{
    cap_t kept = cap_from_text("cap_sys_ptrace=ep cap_dac_override=p");
    int result = kept ? cap_set_proc(kept) : -1;
    (void)cap_free(kept);
    return result;
}

/* Root's trees have been opened already, with their idmaps. Sets *JOURNAL. */
static int confine(const struct local_sandbox *local, int users, int *journal)
{
    const struct spec *spec = local->request.spec;
    const char *path = local->request.fds->writes.journal;
    (void)umask(0);
    if (setns(users, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        namespace_open_broker_trees(local, &(struct error){0}) < 0)
        return -1;
    SCOPED_FD tree = path ? copy_tree(AT_FDCWD, path, attributes_of(spec)) : -1;
    if (path && (tree < 0 || (*journal = openat(tree, ".", O_RDONLY | O_CLOEXEC)) < 0) &&
        errno != EACCES)
        return -1;
    int proc = copy_tree(AT_FDCWD, "/proc", PLAIN);
    if (proc < 0 || (spec->unprivileged_id && identity_become_root_inside() < 0) ||
        (path && *journal < 0 && (*journal = openat(tree, ".", O_RDONLY | O_CLOEXEC)) < 0) ||
        enter_own_root(local, proc) < 0 || keep_two_capabilities() < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return -1;
    return helper_confine(CONFINE_BROKER, NULL);
}

static int serve(struct write_broker *broker, int listener)
{
    struct pollfd calls = {listener, POLLIN, 0};
    int result = 0;
    while (result == 0 && !(calls.revents & ~POLLIN)) {
        result = fd_wait_any(&calls, 1, write_broker_timeout_ms(broker), NULL) < 0 && errno != EINTR
                     ? -1
                     : write_broker_serve(broker, calls.revents & POLLIN);
    }
    if (result == 0)
        write_broker_finish(broker);
    return result < 0;
}

/* If the sandbox is not built, or has no listener, its end of the channel just closes. */
static int broker_main(void *data, int unused)
{
    (void)unused;
    const struct local_sandbox *local = data;
    const struct write_links *links = &local->request.fds->writes;
    struct write_broker_request request = {&local->request.spec->writes, links, .journal = -1};
    int fds[BROKER_FD_COUNT];
    if (channel_receive_all(local->channels.broker, &(char){0}, 1, fds, 1) < 0)
        return 1;
    if (confine(local, fds[0], &request.journal) < 0) {
        write_broker_report_failure(links->channel, "it cannot be confined");
        return 1;
    }
    fd_close(&fds[0]);
    if (channel_receive_fds(local->channels.broker, &(char){0}, 1, fds, COUNT(fds)) < 0) {
        write_broker_report_idle(links->channel);
        return 0;
    }
    request.listener = fds[BROKER_FD_LISTENER];
    request.view = fds[BROKER_FD_ROOT];
    request.forwards = fds[BROKER_FD_FORWARDS];
    request.host = request.rules->is_staged ? request.view : open("/", O_PATH | O_CLOEXEC);
    struct write_broker *broker = write_broker_open(&request);
    if (!broker)
        write_broker_report_failure(links->channel, "it cannot start");
    return broker ? serve(broker, request.listener) : 1;
}

int namespace_open_broker_trees(const struct local_sandbox *local, struct error *err)
{
    const struct spec *spec = local->request.spec;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        struct mount writable = spec->mounts.items[i];
        if (!writable.is_brokered || local->broker_trees[i] >= 0)
            continue;
        writable.is_brokered = false;
        if ((local->broker_trees[i] = filesystem_open_bind(&writable, err)) < 0)
            return -1;
    }
    return 0;
}

/* It outlives a supervisor that is killed, to end the journal and remove its placeholders. */
int namespace_start_broker(struct local_sandbox *local, struct error *err)
{
    const struct spec *spec = local->request.spec;
    if (local->channels.broker < 0)
        return 0;
    LIST(int) keep = {0};
    list_add(local->request.pool, keep, local->channels.broker);
    list_add(local->request.pool, keep, local->request.fds->writes.channel);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (local->broker_trees[i] >= 0)
            list_add(local->request.pool, keep, local->broker_trees[i]);
    }
    struct helper_request request = {"astbox-writes",        CONFINE_NONE,
                                     .main = broker_main,    .data = local,
                                     .keep = keep.items,     .keep_count = keep.count,
                                     .has_no_channel = true, .outlives_parent = true};
    int result = helper_start(&request, &local->broker, err);
    fd_close(&local->channels.broker);
    return result;
}
