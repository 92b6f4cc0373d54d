/* Hears the names that are looked up in a network that has no resolver. The socket waits in the
 * supervisor's loop, and astbox-lookups is started only when a query comes. */
#pragma once

#include "common/helper.h"
#include "launcher/core/context.h"

struct lookups {
    struct context *context; /* NULL unless the sandbox has the socket */
    int socket;
    struct helper helper;
    struct watch watch; /* on the socket, and then on the helper's channel */
};

/* Adds the socket to the spec, after every other listener, if the sandbox needs it. */
void lookups_plan(struct lookups *lookups, struct context *context);
void lookups_start(struct lookups *lookups);
/* Takes the names that are still on their way, and ends the helper. */
void lookups_stop(struct lookups *lookups);
