/* The back end for a host that gives no user namespaces. Landlock and seccomp confine the workload
 * as far as the kernel allows. With no pid namespace, init is a subreaper that finds and kills it.
 */
#include <sys/prctl.h>

#include "common/helper.h"
#include "common/process.h"
#include "launcher/backend/backends.h"
#include "launcher/backend/local.h"
#include "launcher/backend/offers.h"

#define NO_NAMESPACES "with no namespaces, Landlock is what keeps it from other processes"

static const struct offer offers[] = {
    {L1, 1, 1, {0}, "seccomp allow-list", NULL, ON_LANDLOCK | ON_SECCOMP, .effort = 3},
    /* The filters are the boundary here, and only an allow-list refuses future system calls. */
    {L1, 2, 1, {[L3] = 3}, "Landlock scopes", NO_NAMESPACES, ON_SCOPES, .effort = 3},
    {L1, 3, 1, {[L3] = 3}, "Landlock scopes, seccomp allow-list", NO_NAMESPACES, .on = ON_SCOPES},
    {L2, 2, 2, {[L1] = 2}, "deadline, hard limits", UNDONE, .on = ON_SCOPES},
    {L3, 1, 2, {[L1] = 1}, "Landlock", "Landlock needs no_new_privs", ON_LANDLOCK, .effort = 3},
    {L3, 3, 2, {[L1] = 2}, "Landlock", UNDONE, .on = ON_SCOPES},
    {L4, 1, 2, .summary = "proxy variables"},
    {L4, 3, 1, {[L3] = 3}, "no internet sockets", SOCKET_FILES, .on = ON_SCOPES},
    {L5, 1, 2, .summary = "allow-listed environment", .effort = 4, .is_partial = true},
    {L5, 1, 2, {[L3] = 1}, "filtered environment", KEY_FILES, ON_LANDLOCK, .effort = 3},
    {L5, 1, 2, {0}, "filtered environment", NULL, ON_SECCOMP, .effort = 3},
    {L5, 3, 2, {[L3] = 3}, "filtered environment, Landlock", KEY_FILES, .on = ON_SCOPES},
    {L6, 1, 2, {[L1] = 1}, "command rules", .why = EXEC_WATCH},
    {L7, 1, 1, {[L1] = 2}, "record", UNDONE, .on = ON_SCOPES},
    {L7, 2, 3, {[L1] = 2}, "record, watchers", UNDONE, .on = ON_SCOPES},
    {L7, 3, 3, {[L3] = 3}, "sealed record, watchers", SEAL_KEY, .on = ON_SCOPES},
    {0},
};

static bool is_available(const struct host *host)
{
    (void)host;
    return true;
}

static int create(const struct sandbox_request *request, struct sandbox **sandbox,
                  struct error *err)
{
    struct local_sandbox *local = local_new(&landlock_backend, request);
    *sandbox = &local->base;
    /* If init is killed, its orphans become the supervisor's children, and can still be found. */
    if (request->spec->has_subreaper && prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail_errno(err, "L1: cannot become a subreaper");
    return local_start_init(local, err);
}

static int add_mount(struct sandbox *sandbox, const struct mount *mask)
{
    (void)sandbox;
    (void)mask;
    errno = ENOTSUP;
    return -1;
}

/* An init that exits with 0 has killed the workload itself. */
static void destroy(struct sandbox *sandbox)
{
    struct local_sandbox *local = local_of(sandbox);
    if (sandbox->is_destroyed)
        return;
    local_destroy(sandbox);
    if (local->request.spec->has_subreaper && local->init_status != 0)
        descendants_kill(helper_is_running);
}

const struct backend landlock_backend = {
    .name = "landlock",
    .available = is_available,
    .offers = offers,
    .create = create,
    .add_mount = add_mount,
    .destroy = destroy,
    LOCAL_OPERATIONS,
};
