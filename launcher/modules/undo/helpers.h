/* Runs the helpers of programs/undo, and checks what they send. */
#pragma once

#include "launcher/modules/undo/journal.h"

/* Fills in the head and the changes. Every path lies in one of the journal's trees. */
int journal_read(struct journal *journal, struct error *err);

/* Sets *TEXT to the host's git configuration with the edits in HOLD, or to NULL for a conflict. */
int journal_merge_config(const struct journal *journal, const struct journal_hold *hold,
                         bool overwrites, const char **text, struct error *err);

/* A helper's `setup`. */
int journal_override_modes(void *data, int channel);
