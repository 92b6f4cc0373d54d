/* The text of `astbox diff --summary` and of `astbox diff --list`. */
#pragma once

#include "launcher/core/json.h"

void render_changes(struct buf *out, const json_t *report);
void render_stages(struct buf *out, const json_t *report);
