/* The parts of their text that a score card and a plan share. */
#pragma once

#include "launcher/core/limit_kinds.h"
#include "launcher/core/score_card.h"
#include "launcher/report/print.h"

void render_heading(struct printer printer, enum ink ink, const char *heading);
/* An empty list gets no heading. */
void render_list(struct printer printer, enum ink ink, const char *heading, const json_t *texts);
/* The workspace, the limits and the tripwires, each only if the report has them. */
void render_settings(struct buf *out, const json_t *report);

/* In the unit of its quantity, or 0 if REPORT has no such limit. */
uint64_t limit_in_report(const json_t *report, enum limit limit);
