#include "launcher/engine/control/protocol.h"

#include <stdio.h>
#include <sys/socket.h>

const char *verb_name(enum control_verb verb)
{
    static const char *const names[VERB_COUNT] = {"ps",     "kill",  "freeze",       "resume",
                                                  "revoke", "allow", "allow --read", "approve",
                                                  "exec",   "stop",  "attach"};
    return names[verb];
}

struct sockaddr_un control_address(int dir)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control", dir);
    return address;
}
