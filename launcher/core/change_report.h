/* What `astbox diff` says of a run, staged or not. Its changes are fetched one at a time, as a run
 * can have too many to hold as JSON. */
#pragma once

#include "launcher/core/json.h"
#include "launcher/core/state/lookup.h"

struct change_row {
    const char *path; /* absolute */
    mode_t before;    /* 0 for no file */
    mode_t after;
    bool in_repository;
    bool has_landed;
    /* Each of these may be NULL. */
    const char *conflict;
    const char *note; /* on how it would land */
    const char *held;
    const char *why_held;
    /* For a run that was not staged. */
    const char *why_lost; /* so it cannot be undone; may be NULL */
    bool is_undone;
    bool is_masked;
};

struct change_report {
    struct run_label label;
    size_t count;
    struct change_row (*row)(const void *data, size_t index);
    const void *data;
    bool is_direct;     /* it was not staged */
    bool is_incomplete; /* it changed more than is known */
};

/* PATH, relative to WORKSPACE if it lies there. */
const char *change_show(const char *workspace, const char *path);

json_t *json_run_label(const struct run_label *label);
/* All but the list of changes. */
json_t *change_report_head(const struct change_report *report);
json_t *change_report_item(const struct change_report *report, size_t index);
