/* What is kept after a trip, in STATE/incidents/ID/:
 *
 *     report.json       the run's report, as of the last trip and then as of its end
 *     processes-N.json  what was running at the Nth trip
 *     hooks.log         what the hooks printed
 *     record, staged, quarantine   links to those of the run, where it has them
 *
 * The response never depends on any of this, so a failure here is only reported. */
#pragma once

#include "launcher/core/context.h"

struct incident {
    struct context *context;
    const char *dir; /* NULL until the first trip; the last two functions do nothing until then */
};

/* Makes the directory if need be, and stores PROCESSES as those of trip NUMBER. */
void incident_add(struct incident *incident, size_t number, json_t *processes);

/* Returns a descriptor, or -1. */
int incident_open_log(const struct incident *incident);

/* Brings the report and the links up to date. */
void incident_update(const struct incident *incident, bool run_has_ended);
