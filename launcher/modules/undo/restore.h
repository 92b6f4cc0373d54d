#pragma once

#include "launcher/modules/undo/recorder.h"

/* Reverses the changes that are due. All that it will replace or remove is first saved in
 * RECORDER's journal, so an undo that is cut short is finished by running it again. */
int undo_restore(struct journal *journal, struct recorder *recorder, struct error *err);
