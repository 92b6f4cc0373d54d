/* Chooses which changes of a reviewed journal an undo reverses. Nothing here changes the host. */
#pragma once

#include "launcher/modules/undo/journal.h"

struct undo_plan {
    size_t due;
    /* The changes that these count have an `obstacle`. */
    size_t conflicts;
    size_t lost;
    size_t spared; /* new files that stay, as one may be all that is left of what is lost */
};

/* Sets `is_due` for the changes at and beneath PATHS, which are absolute; or with none, for all. */
int undo_plan(struct journal *journal, strings paths, struct undo_plan *plan, struct error *err);
