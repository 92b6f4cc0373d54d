/* What the helpers send. A list of changes goes in parts, so that neither side holds it twice. */
#pragma once

#include "common/codec.h"
#include "programs/stage/protocol/changes.h"

enum stage_reply_kind {
    STAGE_FAILURE,        /* `text` says why */
    STAGE_NEEDS_TO_MERGE, /* the review is to be started again, with `can_merge` */
    STAGE_CHANGES,        /* `count` changes follow, in records of STAGE_BATCH */
};

struct stage_reply {
    enum stage_reply_kind kind;
    const char *text;
    size_t count;
};

enum {
    STAGE_BATCH = 256,
    STAGE_MAX_RECORD_BYTES = STAGE_BATCH * 16 * 1024,
    STAGE_MAX_CHANGES = 4 * 1000 * 1000,
};

void stage_transfer_reply(struct codec *codec, struct stage_reply *reply);
/* Those of CHANGES that are in the record that starts at FIRST. */
void stage_transfer_batch(struct codec *codec, const change_list *changes, size_t first);

/* Returns -1 with errno. */
int stage_send(int channel, struct stage_reply reply);
/* Sends CHANGES, or ERR if RESULT is -1. Returns the helper's exit status. */
int stage_send_changes(int channel, int result, change_list changes, const struct error *err);
