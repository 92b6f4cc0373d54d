#include "launcher/modules/publish/loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/fd.h"

union loopback {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static union loopback loopback_at(enum family family, uint16_t port)
{
    union loopback at = {.v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    if (family == FAMILY_IPV4)
        at.v4 = (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return at;
}

int loopback_listen(enum family family, uint16_t *port)
{
    union loopback at = loopback_at(family, *port);
    SCOPED_FD fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &at.any, sizeof at) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &at.any, &(socklen_t){sizeof at}) < 0)
        return -1;
    *port = ntohs(family == FAMILY_IPV4 ? at.v4.sin_port : at.v6.sin6_port);
    return fd_take(&fd);
}

int loopback_connect(int socket, enum family family, uint16_t port)
{
    union loopback at = loopback_at(family, port);
    return connect(socket, &at.any, sizeof at) < 0 && errno != EINPROGRESS ? -1 : 0;
}
