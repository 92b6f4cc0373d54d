/* Compares a journal with the host as it is now. */
#pragma once

#include "launcher/modules/undo/journal.h"

/* Gives each change of a JOURNAL that has been read its status, and finds where each original is.
 * UNFINISHED is the journal of an undo of it that was cut short, or NULL. */
int journal_review(struct journal *journal, const struct journal *unfinished, struct error *err);

/* Why the side before CHANGE cannot be had, or NULL if it can. */
const char *change_why_lost(const struct path_change *change);

/* The length of the path of the git directory in which PATH is an object, or else 0. */
size_t git_object_dir_length(const struct journal *journal, const char *path);
