#include <linux/nsfs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "programs/net/net.h"
#include "programs/net/protocol.h"
#include "programs/proxy/protocol.h"

static int join(int network, struct error *err)
{
    SCOPED_FD owner = ioctl(network, NS_GET_USERNS);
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
static int build(int settings_fd, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct settings settings;
    if (settings_unpack(&pool, settings_fd, &settings) < 0)
        return fail_errno(err, "cannot read the settings");
    if (firewall_create(&settings.policy, err) < 0)
        return -1;
    SCOPED_FD log = firewall_open_log(err);
    return log < 0 || device_create(err) < 0 ? -1 : fd_take(&log);
}

static int open_listener(const struct net_request *request, struct error *err)
{
    const struct sockaddr_in at = {AF_INET, htons((uint16_t)request->port),
                                   .sin_addr = {htonl(request->address)}};
    SCOPED_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&at, sizeof at) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "cannot listen on port %u inside", request->port);
    return fd_take(&fd);
}

int main(void)
{
    int fds[NET_DESCRIPTOR_COUNT];
    struct net_request request;
    if (channel_receive_fds(HELPER_CHANNEL, &request, sizeof request, fds, COUNT(fds)) < 0) {
        if (errno == EBADF || errno == ENOTSOCK)
            say("astbox-net is started by astbox, and is of no use alone");
        else
            say("astbox-net cannot reach astbox: %s", strerror(errno));
        return 2;
    }
    struct error err = {0};
    int made = -1;
    if (join(fds[NET_NAMESPACE], &err) == 0)
        made = request.port ? open_listener(&request, &err) : build(fds[NET_SETTINGS], &err);
    /* It is killed once it has answered, and a leak checker that is cut short complains. */
    _exit(channel_send_fds(HELPER_CHANNEL, &err, sizeof err, &made, made >= 0) < 0);
}
