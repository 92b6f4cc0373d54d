/* Staged changes as JSON. */
#pragma once

#include "launcher/core/change_report.h"
#include "launcher/modules/staging/stage.h"

struct change_counts {
    size_t added;
    size_t modified;
    size_t deleted;
};

struct change_counts changes_count(const change_list *changes);

/* For a run's report. COUNTS is NULL if the stage could not be sealed. */
json_t *report_of_stage(const struct stage *stage, const struct change_counts *counts);

struct staged_changes {
    const struct stage *stage;
    change_list changes; /* reviewed */
};

/* The result points to STAGED. */
struct change_report report_of_changes(const struct staged_changes *staged);

/* Whether the stage at DIR has something staged, or may yet have. */
bool stage_has_changes(const char *dir);
