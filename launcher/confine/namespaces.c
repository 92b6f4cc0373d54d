#include <net/if.h>
#include <sys/ioctl.h>

#include "common/fd.h"
#include "launcher/confine/steps.h"

static int raise_loopback(struct error *err)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    SCOPED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
        return fail_errno(err, "L4: cannot bring up the private loopback");
    return 0;
}

/* The cgroup namespace is left to limits.c, as it has to follow the cgroups. */
int namespaces_enter(const struct spec *spec, struct error *err)
{
    unsigned flags = spec->namespaces & (CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS);
    if (flags && unshare((int)flags) < 0)
        return fail_errno(err, "L1: cannot make the sandbox's namespaces");
    if (!(spec->namespaces & CLONE_NEWNET))
        return 0;
    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno(err, "L4: cannot make a network namespace");
    return raise_loopback(err);
}
