#pragma once

#include "programs/undo/log.h"

/* A command can change a file that has several names, and then remove the only one that it used.
 * The change lives on under the others, which the log does not know. If that has happened, and only
 * then, this searches TREES for them, and adds them to LOG. */
void log_add_other_names(struct log *log, const strings *trees);
