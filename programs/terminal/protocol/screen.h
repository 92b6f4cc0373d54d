/* The settings of a terminal that a full-screen program changes with escape sequences, and that
 * have to be reset if it is killed. */
#pragma once

#include "common/base.h"

enum {
    SCREEN_MAX_KEYBOARDS = 64
};

/* DEC private modes, and the last letter of the sequence that gives each its usual value. */
static const struct screen_mode {
    long number;
    char reset;
} screen_modes[] = {
    {2026, 'l'},                                        /* held updates */
    {1049, 'l'}, {1047, 'l'}, {47, 'l'},                /* the alternate screen */
    {1000, 'l'}, {1002, 'l'}, {1003, 'l'}, {1006, 'l'}, /* the mouse */
    {1004, 'l'}, {2004, 'l'},                           /* reports of focus and of pasting */
    {1, 'l'},    {7, 'h'},    {25, 'h'},                /* arrow keys, wrapping, the cursor */
};

/* {0} is an untouched screen. */
struct screen_changes {
    uint32_t modes;          /* bit N is set if screen_modes[N] is not as a shell expects it */
    uint32_t keyboards;      /* entries on the stack of kitty's keyboard protocol */
    uint32_t keyboard_flags; /* those of the last that was pushed */
    uint32_t other_keys;     /* the level of xterm's modifyOtherKeys */
};
