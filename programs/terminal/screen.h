/* Follows filtered output, to know what it has changed. {0} is the state at the start. */
#pragma once

#include "programs/terminal/protocol/screen.h"

struct screen {
    struct screen_changes changes;
    size_t length;
    char sequence[48]; /* the one that is being read */
};

void screen_follow(struct screen *screen, const char *bytes, size_t length);
