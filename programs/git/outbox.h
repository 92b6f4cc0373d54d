/* A helper's end of its channel. Records are sent in batches, to wake the supervisor less often. If
 * the supervisor has gone, the helper ends. */
#pragma once

#include "programs/git/protocol.h"

struct outbox {
    int channel;
    struct codec batch;
};

void outbox_add(struct outbox *outbox, struct git_record record);
void outbox_warn(struct outbox *outbox, const char *format, ...) PRINTF(2, 3);
/* Sends REQUEST, and waits for the reply. FD gets any descriptor that comes with it, or is NULL. */
struct git_reply outbox_ask(struct outbox *outbox, struct pool *pool, struct git_record request,
                            int *fd);
/* Sends RECORD_DONE, as a failure if checked.h has noted one. Returns 0, as an exit status. */
int outbox_finish(struct outbox *outbox);
