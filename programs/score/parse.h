/* Parses the lines of probe_result_write, among whatever else a wrapper printed. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "probe/probe.h"

bool probe_result_is_in(const struct buf *output, const char *token);

/* Fails unless OUTPUT holds every check exactly once. */
int probe_result_read(const struct buf *output, const char *token, struct findings *findings,
                      struct error *err);
