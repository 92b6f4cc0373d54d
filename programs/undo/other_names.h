#pragma once

#include "programs/undo/log.h"

/* A command can remove the only name of a file that it used, and leave others, which the log does
 * not know. Those matter if it changed the file first, or if the journal in DATA has only a copy.
 * In these cases alone, this searches TREES for them, and adds them to LOG. */
void log_add_other_names(struct log *log, int data, const strings *trees);
