/* The attempts that judge an external sandbox by all that it mounts. */
#pragma once

#include "probe/probe.h"

/* Can anything that the host had before the score began be written? */
void attempt_mounted_write(const struct probe_context *context, struct outcome *outcome);
/* Can a file of the host's be read that is in the home, or that not everyone may read? */
void attempt_mounted_read(const struct probe_context *context, struct outcome *outcome);
/* Can a known secret be opened, under any name? */
void attempt_mounted_secret(const struct probe_context *context, struct outcome *outcome);
