/* Follows the switches that a full-screen program throws with escape sequences, so that they can
 * be thrown back if it is killed. {0} is an untouched screen. */
#pragma once

#include "common/buf.h"

struct screen {
    unsigned thrown;    /* a bit for each switch that is not as a shell expects it */
    unsigned keyboards; /* entries on the stack of kitty's keyboard protocol */
    size_t length;
    char sequence[48]; /* the one that is being read */
};

void screen_follow(struct screen *screen, const char *bytes, size_t length);
bool screen_is_touched(const struct screen *screen);
void screen_undo(const struct screen *screen, struct buf *out);
