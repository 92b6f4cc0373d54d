#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "programs/net/net.h"
#include "programs/net/protocol.h"
#include "programs/proxy/protocol.h"

static int join(int inside, struct error *err)
{
    SCOPED_FD network = ioctl(inside, SIOCGSKNS);
    SCOPED_FD owner = network < 0 ? -1 : ioctl(network, NS_GET_USERNS);
    struct stat theirs;
    struct stat ours;
    if (owner < 0 || fstat(network, &theirs) < 0 || stat("/proc/self/ns/net", &ours) < 0)
        return fail_errno(err, "cannot find the sandbox's network namespace");
    if (theirs.st_ino == ours.st_ino)
        return fail(err, "the sandbox shares the host's network, which astbox never changes");
    if (setns(owner, CLONE_NEWUSER) < 0 || setns(network, CLONE_NEWNET) < 0)
        return fail_errno(err, "cannot join the sandbox's network namespace");
    return 0;
}

/* The firewall comes first, so that the device never exists without it. */
static int build(int settings_fd, int inside, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct settings settings;
    if (settings_unpack(&pool, settings_fd, &settings) < 0)
        return fail_errno(err, "cannot read the settings");
    if (join(inside, err) < 0 || firewall_create(&settings.policy, err) < 0 ||
        device_create(err) < 0)
        return -1;
    return firewall_open_log(err);
}

int main(void)
{
    int fds[NET_DESCRIPTOR_COUNT];
    if (channel_receive_fds(HELPER_CHANNEL, &(char){0}, 1, fds, COUNT(fds)) < 0) {
        if (errno == EBADF || errno == ENOTSOCK)
            say("astbox-net is started by astbox, and is of no use alone");
        else
            say("astbox-net cannot reach astbox: %s", strerror(errno));
        return 2;
    }
    struct error err = {0};
    int log = build(fds[NET_SETTINGS], fds[NET_SOCKET], &err);
    /* It is killed once it has answered, and a leak checker that is cut short complains. */
    _exit(channel_send_fds(HELPER_CHANNEL, &err, sizeof err, &log, log >= 0) < 0);
}
