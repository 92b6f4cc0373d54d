/* Snapshots as JSON. */
#pragma once

#include "launcher/core/json.h"
#include "launcher/modules/snapshot/run.h"

json_t *describe_snapshots(int store);
/* NULL on failure. */
json_t *describe_snapshot(int store, const char *name, struct error *err);
json_t *describe_check(const char *name, const struct job_result *result);
/* The `snapshot` of a report. */
json_t *describe_run(const struct snapshot_run *run);
