/* Charts a large workspace for the sweep (chart.h): during the run on a core that would be idle,
 * and after it on several. The sweep finds the same without it, only later. */
#pragma once

#include "launcher/modules/git/chart.h"

struct git_scout;

/* WATCH must outlive the scout. */
struct git_scout *git_scout_new(const struct prerun_state *watch);

/* Lists one more directory. Returns false when no more can be listed before the run is over. */
bool git_scout_step(struct git_scout *scout);
/* Has a thread take those steps, if one can be made. */
void git_scout_start(struct git_scout *scout);

/* Once the run is over: completes the chart, and ends every thread. Returns a directory that holds
 * the watch's roots, which lasts as long as the scout. */
const struct charted *git_scout_finish(struct git_scout *scout);

/* *SCOUT may be NULL. If it was started, it must have been finished. */
void git_scout_free(struct git_scout **scout);
