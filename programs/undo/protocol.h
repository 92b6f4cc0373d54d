/* The helpers that read the journal of an ordinary run:
 *
 *     astbox-journal  folds the log into one entry for each path. It sends a struct journal_head,
 *                     and then the entries, in order of path and in batches
 *     astbox-merge    makes a held git configuration's edits in the host's file. It sends the new
 *                     text, or NULL if they cannot be made
 */
#pragma once

#include "programs/undo/protocol/contents.h"

struct reader_request {
    const char *data; /* the journal's directory */
    strings trees;
    bool is_live;
};

struct merge_request {
    const char *data;
    const struct journal_hold *hold;
    bool overwrites; /* where both changed a setting, the command's value wins */
};

int journal_reader_main(void *data, int channel);
int config_merge_main(void *data, int channel);
