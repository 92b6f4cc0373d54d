/* What the helpers send. */
#pragma once

#include "common/codec.h"
#include "programs/stage/protocol/changes.h"

enum stage_reply_kind {
    STAGE_FAILURE, /* `text` says why */
    STAGE_CHANGES,
};

struct stage_reply {
    enum stage_reply_kind kind;
    const char *text;
    change_list changes;
};

enum {
    STAGE_MAX_REPLY_BYTES = 3 * CHANGES_MAX_BYTES,
};

void stage_transfer_reply(struct codec *codec, struct stage_reply *reply);

/* Returns -1 with errno. */
int stage_send(int channel, struct stage_reply reply);
/* Sends CHANGES, or ERR if RESULT is -1. Returns the helper's exit status. */
int stage_send_changes(int channel, int result, change_list changes, const struct error *err);
