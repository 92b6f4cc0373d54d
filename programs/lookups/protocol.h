/* astbox-lookups is the resolver of a sandbox that has no other. It refuses every name at once, and
 * tells the supervisor of it. It asks nobody, and can make no socket, so it is no way out.
 *
 * When the supervisor shuts its side of the channel, it reports the queries that are left, and
 * ends. */
#pragma once

#include "common/url.h"

struct lookup_message {
    char name[HOST_SIZE];
};

/* SOCKET points to an int: the UDP socket, which does not block. */
int lookups_main(void *socket, int channel);
