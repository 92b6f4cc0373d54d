/* Reports for a terminal, drawn from their JSON. Every text from a report is escaped. */
#pragma once

#include "launcher/core/score_card.h"

void render_score_card(struct buf *out, const json_t *report, bool colour);
void render_side_by_side(struct buf *out, const json_t *comparison, bool colour);
void render_plan(struct buf *out, const json_t *plan);
