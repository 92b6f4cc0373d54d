/* The back end for a host that gives user namespaces. */
#include "launcher/backend/backends.h"
#include "launcher/backend/namespace/namespace.h"
#include "launcher/backend/offers.h"

#define CGROUP_FILES "its cgroup would otherwise be in reach"
#define ONLY_CHANGES "its only product is to be a set of changes"
#define ONLY_WAYS "rules hold only if there is no other way to write or connect"

/* With the host's files in view, its sockets and credential files are too. So the partial offers
 * earn little. */
static const struct offer offers[] = {
    {L1, 2, 1, .summary = "namespaces, no capabilities"},
    {L1, 3, 1, .summary = "namespaces, seccomp allow-list"},
    {L2, 2, 2, {[L1] = 2}, "deadline, hard limits", .why = UNDONE},
    {L2, 3, 2, {[L1] = 3, [L3] = 3}, "cgroups, scratch cap", .why = CGROUP_FILES},
    {L3, 3, 2, {[L1] = 2}, "fresh root", .why = UNDONE},
    {L3, 4, 2, {[L1] = 2}, "fresh root, staged workspace", .why = UNDONE},
    {L4, 0, 1, {[L1] = 2}, "no network device", UNDONE, .effort = 4, .is_partial = true},
    {L4, 1, 2, .summary = "proxy variables"},
    {L4, 2, 2, {[L3] = 3}, "general-purpose proxy", .why = SOCKET_FILES},
    {L4, 3, 2, {[L3] = 3}, "nftables default-deny", .why = SOCKET_FILES},
    {L4, 4, 1, {[L3] = 3}, "no network device", .why = SOCKET_FILES},
    {L5, 1, 2, .summary = "allow-listed environment", .effort = 4, .is_partial = true},
    {L5, 3, 2, {[L3] = 3}, "filtered environment, masks", .why = KEY_FILES},
    {L5, 4, 2, {[L3] = 3}, "allow-listed environment, masks", .why = KEY_FILES},
    {L6, 0, 3, {[L3] = 3}, "protected paths", ONLY_WAYS, .effort = 2, .is_partial = true},
    {L6, 1, 2, {[L1] = 1}, "command rules", .why = EXEC_WATCH},
    {L6, 2, 3, {[L3] = 3, [L4] = 3}, "ruled exits and writes", .why = ONLY_WAYS},
    {L6, 3, 3, {[L3] = 4, [L4] = 4}, "propose only", .why = ONLY_CHANGES},
    {L7, 1, 1, {[L1] = 2}, "record", .why = UNDONE},
    {L7, 2, 3, {[L1] = 2}, "record, watchers", .why = UNDONE},
    {L7, 3, 3, {[L3] = 3}, "sealed record, watchers", .why = SEAL_KEY},
    {0},
};

static bool is_available(const struct host *host)
{
    return !host->why_no_namespaces;
}

static int create(const struct sandbox_request *request, struct sandbox **sandbox,
                  struct error *err)
{
    struct local_sandbox *local = local_new(&namespace_backend, request);
    *sandbox = &local->base;
    bool is_roots = request->spec->unprivileged_id;
    if ((is_roots && idmap_open_trees(local, err) < 0) || local_start_init(local, err) < 0 ||
        (is_roots && idmap_apply(local, err) < 0) || namespace_start_broker(local, err) < 0)
        return -1;
    local_close_trees(local);
    return 0;
}

/* The writes module has waited for the broker, if the command ran. */
static void release(struct sandbox *sandbox)
{
    (void)helper_kill(&local_of(sandbox)->broker);
}

const struct backend namespace_backend = {
    .name = "namespace",
    .available = is_available,
    .offers = offers,
    .create = create,
    .add_mount = namespace_add_mount,
    .add_tree = namespace_add_tree,
    .destroy = local_destroy,
    .release = release,
    LOCAL_OPERATIONS,
};
