/* Lands files that a run wrote, and that were kept from the host. */
#pragma once

#include "launcher/modules/undo/recorder.h"

struct landing {
    const struct journal_hold *hold;
    /* held_review fills these in. */
    struct file_state host;
    const char *merged; /* a git configuration's new text */
    bool has_landed;
    const char *conflict;
    bool can_be_overwritten;
};

typedef LIST(struct landing) landing_list;

bool hold_is_gits(const struct journal_hold *hold);

/* With OVERWRITES, what can be overwritten is no conflict. */
int held_review(const struct journal *journal, struct landing *landing, bool overwrites,
                struct error *err);

/* LANDINGS are reviewed, and have no conflict. The journal no longer holds them afterwards. */
int held_land(const struct journal *journal, const landing_list *landings,
              struct recorder *recorder, struct error *err);
