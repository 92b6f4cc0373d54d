/* Passes output for one terminal through astbox-terminal (programs/terminal/protocol.h). If that
 * helper dies or breaks the protocol, nothing more is shown, and the owner's loop fails. */
#pragma once

#include "common/buf.h"
#include "common/helper.h"
#include "launcher/modules/tty/owner.h"
#include "programs/terminal/protocol.h"

struct filter_client {
    struct stream_owner *owner; /* NULL until it is started */
    bool is_for_replay;         /* set before that, for output that is to be shown again */
    struct helper helper;
    bool is_busy; /* a request has not been answered in full */
    bool has_failed;
    size_t answer_bytes;
    struct screen_changes screen;
};

int filter_client_start(struct filter_client *filter, struct stream_owner *owner,
                        struct error *err);
/* Waits until the helper is confined, if it has been started. This must come before the rest. */
int filter_client_confirm(struct filter_client *filter, struct error *err);
/* Unless it is busy. LENGTH is at most FILTER_REQUEST_BYTES. */
void filter_client_send(struct filter_client *filter, const char *bytes, size_t length);
/* Appends one reply to OUT, and returns false if none has come. */
bool filter_client_receive(struct filter_client *filter, struct buf *out);
/* Outside the loop: waits for a reply. If none comes in a few seconds, the helper has failed. */
void filter_client_wait(struct filter_client *filter);
void filter_client_stop(struct filter_client *filter);

/* Readable when there is a reply; or -1. */
static inline int filter_client_fd(const struct filter_client *filter)
{
    return filter->owner && !filter->has_failed ? filter->helper.channel : -1;
}
