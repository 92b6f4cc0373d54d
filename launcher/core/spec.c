/* Says in the spec's own terms what each mechanism is. The modules add the rest. */
#include <sched.h>

#include "common/path.h"
#include "launcher/core/context.h"

struct bit {
    enum mechanism_id mechanism;
    unsigned value;
};

static const struct bit namespaces[] = {
    {MECHANISM_USER_NAMESPACE, CLONE_NEWUSER},   {MECHANISM_PID_NAMESPACE, CLONE_NEWPID},
    {MECHANISM_MOUNT_NAMESPACE, CLONE_NEWNS},    {MECHANISM_IPC_NAMESPACE, CLONE_NEWIPC},
    {MECHANISM_UTS_NAMESPACE, CLONE_NEWUTS},     {MECHANISM_CGROUP_NAMESPACE, CLONE_NEWCGROUP},
    {MECHANISM_NETWORK_NAMESPACE, CLONE_NEWNET},
};

static const struct bit filters[] = {
    {MECHANISM_ALLOW_LIST, FILTER_ALLOW_LIST},
    {MECHANISM_GUARD_FILTER, FILTER_GUARD},
    {MECHANISM_NO_SETUID, FILTER_NO_SETUID},
    {MECHANISM_MEMORY_CAP, FILTER_NO_HUGE_PAGES},
    {MECHANISM_NO_MEMORY_FILES, FILTER_FIXED_TOOLS},
    {MECHANISM_NEIGHBOUR_FILTER, FILTER_NEIGHBOURS},
    {MECHANISM_NO_UNIX_SOCKETS, FILTER_NO_UNIX_SOCKETS},
    {MECHANISM_NO_INTERNET, FILTER_NO_INTERNET},
};

static const struct bit traps[] = {
    {MECHANISM_EXEC_WATCHER, TRAP_EXEC},
    {MECHANISM_CALL_WATCHER, TRAP_REFUSED},
    {MECHANISM_METADATA_BROKER, TRAP_METADATA},
};

static unsigned bits_of(const bool *builds, const struct bit *bits, size_t count)
{
    unsigned value = 0;
    for (size_t i = 0; i < count; i++)
        value |= builds[bits[i].mechanism] ? bits[i].value : 0;
    return value;
}

void plan_fill_spec(struct context *context)
{
    const struct host *host = context->host;
    const bool *builds = context->plan.builds;
    struct spec *spec = &context->spec;

    spec->namespaces = bits_of(builds, namespaces, COUNT(namespaces));
    spec->filters = bits_of(builds, filters, COUNT(filters));
    spec->traps = bits_of(builds, traps, COUNT(traps));
    spec->landlock_abi = builds[MECHANISM_LANDLOCK] ? host->landlock_abi : 0;

    spec->uid = host->uid;
    spec->gid = host->gid;
    spec->unprivileged_id = builds[MECHANISM_UNPRIVILEGED_ID] ? host->unprivileged_id : 0;
    spec->drops_capabilities = builds[MECHANISM_NO_CAPABILITIES];
    spec->sets_no_new_privs = builds[MECHANISM_NO_NEW_PRIVILEGES];
    spec->has_own_session = builds[MECHANISM_OWN_SESSION];
    spec->has_subreaper = builds[MECHANISM_SUBREAPER];
    spec->seals_init = builds[MECHANISM_SEALED_INIT];
    spec->wipes_environment = builds[MECHANISM_WIPED_MEMORY];
    spec->closes_descriptors = builds[MECHANISM_CLOSED_DESCRIPTORS];

    spec->has_fresh_root = builds[MECHANISM_FRESH_ROOT];
    spec->has_guards = builds[MECHANISM_GUARDED_PATHS];
    spec->brokers_writes = builds[MECHANISM_WRITE_BROKER];
    spec->writes.is_ruled = builds[MECHANISM_PROTECTED_PATHS];
    spec->is_staged = builds[MECHANISM_STAGED_WORKSPACE];
    if (builds[MECHANISM_PRIVATE_DIRS])
        spec->private_dir = pool_format(context->pool, "%s/runs/%s", context->view.state,
                                        context->label.id ? context->label.id : "ID");

    spec->tools.is_enforced = builds[MECHANISM_TOOL_LIST];
    spec->tools.disarms_loaders = builds[MECHANISM_DISARMED_LOADER];
    spec->tools.forbids_written_code = builds[MECHANISM_NO_WRITTEN_CODE];
    spec->tools.forbids_memory_writes = builds[MECHANISM_NO_MEMORY_WRITES];
    spec->limits.shows_cgroups = builds[MECHANISM_SEALED_CGROUP] &&
                                 builds[MECHANISM_MOUNT_NAMESPACE] &&
                                 builds[MECHANISM_CGROUP_NAMESPACE];
}

/* Parents come first, so the innermost is the last. */
const struct mount *spec_mount_at(const struct spec *spec, const char *path)
{
    for (size_t i = spec->mounts.count; i-- > 0;) {
        if (path_within(path, spec->mounts.items[i].path))
            return &spec->mounts.items[i];
    }
    return NULL;
}
