/* Staged changes as JSON. */
#pragma once

#include <jansson.h>

#include "launcher/modules/staging/stage.h"

struct change_counts {
    size_t added;
    size_t modified;
    size_t deleted;
};

struct change_counts changes_count(const change_list *changes);

/* For a run's report. COUNTS is NULL if the stage could not be sealed. */
json_t *report_of_stage(const struct stage *stage, const struct change_counts *counts);

/* CHANGES have been reviewed. */
json_t *report_of_changes(const struct stage *stage, const change_list *changes);

/* Every run that has something staged. */
json_t *report_of_stages(struct pool *pool, const char *state);
