/* What `astbox snapshot list`, `show` and `verify` print, drawn from their JSON. */
#pragma once

#include "launcher/core/json.h"

void render_snapshots(struct buf *out, const json_t *list);
void render_snapshot(struct buf *out, const json_t *snapshot);
void render_snapshot_check(struct buf *out, const json_t *check);
