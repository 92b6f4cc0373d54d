/* What has changed since an earlier report. The answer is stored in the new report, under
 * "baseline", so that every format shows it. */
#pragma once

#include "launcher/core/score_card.h"

void baseline_compare(json_t *report, const json_t *earlier, const char *earlier_path);

const json_t *baseline_of(const json_t *card); /* or NULL */
const json_t *baseline_changes(const json_t *card);
bool baseline_shows_drop(const json_t *card, enum layer layer);
bool change_is_worse(const json_t *change);
