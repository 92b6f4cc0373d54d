/* The witness's half of the L7 checks. The probe cannot tell whether what it did was recorded, so
 * the witness reads the record back from the disk, and decides those checks by what it finds. */
#pragma once

#include "common/error.h"
#include "probe/score/levels.h"

int proof_read_record(const char *path, const struct canaries *canaries, struct evidence *evidence,
                      struct error *err);
