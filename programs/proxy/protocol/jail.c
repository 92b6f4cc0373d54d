#include "programs/proxy/protocol/jail.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/capabilities.h"
#include "common/channel.h"
#include "common/fd.h"
#include "common/landlock.h"

/* policies/syscalls/proxy.filter */
extern const struct sock_fprog filter_proxy;

/* In the user namespace, the caller is 0, so that its capabilities there outlast exec. Root's
 * proxy then changes to this id. */
enum {
    UNPRIVILEGED_ID = 1
};

static int write_map(pid_t pid, const char *file, unsigned own, unsigned wanted,
                     bool unprivileged_id)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *map = pool_format(&pool, "0 %u 1\n", own);
    if (unprivileged_id)
        map = pool_format(&pool, "%s%d %u 1\n", map, UNPRIVILEGED_ID, wanted);
    return file_write(AT_FDCWD, pool_format(&pool, "/proc/%d/%s", pid, file), map);
}

static int map_ids(const struct jail *jail, pid_t pid)
{
    SCOPED(pool_free) struct pool pool = {0};
    bool unprivileged_id = jail->change_user;
    if (!unprivileged_id &&
        file_write(AT_FDCWD, pool_format(&pool, "/proc/%d/setgroups", pid), "deny") < 0)
        return -1;
    if (write_map(pid, "uid_map", geteuid(), jail->uid, unprivileged_id) < 0)
        return -1;
    return write_map(pid, "gid_map", getegid(), jail->gid, unprivileged_id);
}

struct jailed {
    const struct jail *jail;
    const char *program;
    int diagnostics;
    int (*function)(void *data, int channel);
    void *data;
};

/* The child of a non-dumpable parent has root-owned files in /proc, which nobody could map. */
static int await_maps(void *data, int channel)
{
    (void)data;
    if (prctl(PR_SET_DUMPABLE, 1) < 0 || channel_send(channel, "", 1) < 0)
        return -1;
    return channel_receive(channel, &(char){0}, 1);
}

static int run_jailed(void *data, int channel)
{
    const struct jailed *jailed = data;
    if (jailed->program)
        helper_exec(jailed->program, channel, jailed->diagnostics);
    return jail_lock(jailed->jail, &(struct error){0}) < 0 ||
           jailed->function(jailed->data, channel) < 0;
}

static int start(struct jailed *jailed, struct helper *helper, struct error *err)
{
    const struct jail *jail = jailed->jail;
    const struct helper_request request = {
        .name = "astbox-proxy",
        .setup = jail->namespaces ? await_maps : NULL,
        .main = run_jailed,
        .data = jailed,
        .keep = &jailed->diagnostics,
        .keep_count = 1,
        .namespaces = jail->namespaces ? CLONE_NEWUSER | CLONE_NEWPID : 0,
    };
    if (helper_start(&request, helper, err) < 0)
        return -1;
    helper->name = "the proxy";
    if (!jail->namespaces ||
        (channel_receive(helper->channel, &(char){0}, 1) == 0 && map_ids(jail, helper->pid) == 0 &&
         channel_send(helper->channel, "", 1) == 0))
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot map the proxy's user");
    helper_kill(helper);
    return -1;
}

int jail_start_proxy(const struct jail *jail, const char *program, int diagnostics,
                     struct helper *proxy, struct error *err)
{
    if (start(&(struct jailed){jail, program, .diagnostics = diagnostics}, proxy, err) < 0)
        return -1;
    return channel_send(proxy->channel, jail, sizeof *jail) < 0
               ? fail_errno(err, "cannot reach the proxy")
               : 0;
}

int jail_start_function(const struct jail *jail, int (*function)(void *data, int channel),
                        void *data, struct helper *helper, struct error *err)
{
    return start(&(struct jailed){jail, NULL, -1, function, data}, helper, err);
}

/* The user namespace makes every inherited mount a slave, so none of this reaches the host. */
static int enter_empty_namespaces(void)
{
    unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) < 0 ||
        mount("empty", "/proc", "tmpfs", flags, "mode=0555") < 0 || chdir("/proc") < 0)
        return -1;
    /* Detaching the old tree would wait for an RCU grace period. Leaving a chroot takes a
     * capability or a directory descriptor, and the jail has neither. */
    return chroot(".");
}

static int drop_identity(const struct jail *jail)
{
    if (capabilities_empty_bounds() < 0 && (errno != EPERM || jail->namespaces))
        return -1;
    uid_t uid = jail->namespaces ? UNPRIVILEGED_ID : jail->uid;
    gid_t gid = jail->namespaces ? UNPRIVILEGED_ID : jail->gid;
    if (jail->change_user &&
        (syscall(SYS_setgroups, 0, NULL) < 0 || syscall(SYS_setresgid, gid, gid, gid) < 0 ||
         syscall(SYS_setresuid, uid, uid, uid) < 0))
        return -1;
    return capabilities_drop();
}

/* A rule set that handles every right and grants none. */
static int deny_with_landlock(int abi)
{
    SCOPED_FD rules = landlock_new_ruleset(abi, landlock_file_rights(abi), true);
    return rules < 0 ? -1 : landlock_restrict(rules);
}

int jail_lock(const struct jail *jail, struct error *err)
{
    if (jail->namespaces && enter_empty_namespaces() < 0)
        return fail_errno(err, "cannot empty the proxy's namespaces");
    if (drop_identity(jail) < 0)
        return fail_errno(err, "cannot drop the proxy's privileges");
    /* These come after the change of user, which resets the first two. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "cannot set the proxy's process attributes");
    if (jail->landlock_abi > 0 && deny_with_landlock(jail->landlock_abi) < 0)
        return fail_errno(err, "cannot apply Landlock to the proxy");
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter_proxy) < 0)
        return fail_errno(err, "cannot load the proxy's system-call filter");
    return 0;
}
