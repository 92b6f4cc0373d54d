/* How a command prints a score card, in the format that --format names (output.c). */
#pragma once

#include "launcher/cli/saved_file.h"

/* An empty rendering, with the format and the colours that standard output is to get. */
struct rendering output_rendering(const struct invocation *invocation);

struct baseline {
    struct saved_file file; /* its path is NULL without --baseline */
    bool is_unconfined;     /* it is parsed in this process; only expect.c sets this */
};

/* Reads and validates the report that --baseline names. Call it before measuring, so that a bad
 * file is found at once. */
int output_load_baseline(struct invocation *invocation, struct baseline *baseline);

/* Each of these takes over REPORT, which astbox has just made. */

/* Prints the card, with the changes since BASELINE. Returns EXIT_NO if the target is not met or
 * there is a change for the worse, else EXIT_YES; or -1. */
int output_verdict(struct invocation *invocation, json_t *report, const struct baseline *baseline);
/* For when nothing could be measured: whoever asked for a file to read later still gets one, unless
 * the input was bad. Returns -1, and leaves invocation->error as it is. */
int output_refusal(struct invocation *invocation, json_t *report);
