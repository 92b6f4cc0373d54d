/* The supervisor's end of the channel to a helper of programs/git. */
#pragma once

#include "common/helper.h"
#include "programs/git/protocol.h"

struct record_handler {
    /* Returns false if the helper may not send RECORD, whose texts last only until it returns. It
     * answers a request with git_helper_reply. */
    bool (*handle)(void *data, struct helper *helper, const struct git_record *record);
    void *data;
};

/* Starts one, with a stream channel. */
int git_helper_start(struct helper_request request, struct helper *helper, struct error *err);
/* Hands each record to HANDLER, until RECORD_DONE. It kills the helper and fails if that dies,
 * reports a failure, sends a forbidden record, or takes too long. */
int git_helper_receive(struct helper *helper, struct record_handler handler, struct error *err);
/* Both of those, for a helper with one job. */
int git_helper_run(struct helper_request request, struct record_handler handler, struct error *err);

/* FD may be -1. If this fails, so does git_helper_receive. Returns true. */
bool git_helper_reply(struct helper *helper, struct git_reply reply, int fd);
/* Likewise. It empties MESSAGE. */
void git_helper_send(struct helper *helper, struct codec *message, int fd);
