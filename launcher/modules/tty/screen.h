/* The sequences that take a terminal from its usual state to a program's, and back. */
#pragma once

#include "common/buf.h"
#include "programs/terminal/protocol.h"

bool screen_is_touched(struct screen_changes screen);
void screen_add_setup(struct screen_changes screen, struct buf *out);
void screen_add_reset(struct screen_changes screen, struct buf *out);
