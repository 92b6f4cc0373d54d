/* A command's recent output, to be shown again on another terminal. A filter of its own takes out
 * what must not happen twice, and finds the places between sequences at which it can be cut. */
#pragma once

#include "launcher/modules/tty/filter_client.h"

enum {
    HISTORY_BYTES = 128 << 10 /* at least this much is kept, and about twice as much at most */
};

/* A place in the text, and the state of the screen there. */
struct history_mark {
    size_t offset;
    struct screen_changes screen;
};

struct history {
    struct filter_client filter; /* raw output is sent to it */
    struct buf text;
    struct screen_changes start; /* the state of the screen before the text */
    struct history_mark next_start;
};

/* Takes the filter's next reply, if it has come. */
void history_receive(struct history *history);
/* Outside the loop: waits until the filter has answered in full. */
void history_settle(struct history *history);
/* Appends what brings an untouched terminal to where the command's now is. */
void history_replay(const struct history *history, struct buf *out);
void history_free(struct history *history);
