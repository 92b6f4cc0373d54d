/* Records the changes to the caller's terminal, and undoes them. From the first change on, a helper
 * process stands by to undo them if astbox is killed or crashes. */
#pragma once

#include <termios.h>

#include "common/helper.h"
#include "programs/terminal/protocol.h"

/* In memory that is shared with the helper. */
struct terminal_changes {
    bool has_modes;
    struct termios found;
    struct termios set;
    struct screen_changes screen;
};

struct restorer {
    int terminal;
    struct terminal_changes *changes;
    bool has_tried_helper;
    struct helper helper;
};

/* Returns -1 and sets errno. TERMINAL stays the caller's to close. */
int restorer_open(struct restorer *restorer, int terminal);
/* Makes the terminal follow the modes of the INNER one. */
void restorer_mirror_modes(struct restorer *restorer, const struct termios *inner);
/* Call it before the output that makes these changes is written. */
void restorer_note_screen(struct restorer *restorer, struct screen_changes screen);
void restorer_restore_modes(struct restorer *restorer);
/* Restores the modes and the screen. */
void restorer_close(struct restorer *restorer);
