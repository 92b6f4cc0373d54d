#pragma once

#include <unistd.h>

/* Call it between removing every watch of an inotify instance and closing it. The kernel frees a
 * watch in two parts, each after an SRCU grace period, and the close waits for both. A period takes
 * microseconds if it is asked for alone, but 10 ms on average if it follows another at once. */
static inline void inotify_pause_before_close(void)
{
    enum {
        FIRST_PERIOD_MICROSECONDS = 200
    };
    (void)usleep(FIRST_PERIOD_MICROSECONDS);
}
