/* Findings on their way from a helper to the supervisor, over a stream socket. */
#pragma once

#include "launcher/layers/secrets/scan.h"

/* Forks a helper called NAME, which can read what REQUEST names and nothing else. Returns 0 in the
 * helper, with *CHANNEL as its end. A helper that cannot be confined says so there, and exits. */
pid_t finder_start(const char *name, const struct scan_request *request, int *channel,
                   struct error *err);

/* For the helper, which exits if nobody listens. */
void finding_send(int channel, const struct finding *finding);

/* Returns 1, or 0 at the end of the stream. Sizes are bounded, and the path has no "." or "..". */
int finding_receive(struct pool *pool, int channel, struct finding *finding, struct error *err);
