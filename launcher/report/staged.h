/* The text of `astbox diff --summary` and of `astbox diff --list`. */
#pragma once

#include "launcher/core/json.h"

/* OUT may be emptied between calls. The rest starts as zero. */
struct changes_renderer {
    struct buf *out;
    bool is_staged;
    bool is_complete;
    size_t unlisted;
    size_t unlisted_deletions;
};

void render_changes_head(struct changes_renderer *renderer, const json_t *head);
void render_change(struct changes_renderer *renderer, const json_t *change);
void render_changes_end(const struct changes_renderer *renderer);

void render_stages(struct buf *out, const json_t *report);
