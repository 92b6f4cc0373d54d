/* What `astbox diff` shows of an ordinary run. */
#pragma once

#include "launcher/core/change_report.h"
#include "launcher/modules/undo/held.h"

struct journal_report {
    const struct journal *journal;
    LIST(const struct path_change *) changes;
    landing_list held;
    strings kept_paths; /* where the run put each of the journal's kept files */
    strings kept_notes;
};

/* For a JOURNAL that has been reviewed. */
int journal_report_make(const struct journal *journal, struct journal_report *report,
                        struct error *err);

/* The result points to REPORT. */
struct change_report journal_report_rows(const struct journal_report *report);

/* As patch_write. What the run changed comes first, and then what is held. */
int journal_write_patch(const struct journal_report *report, int out,
                        void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err);
