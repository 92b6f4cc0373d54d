/* What `astbox score` and astbox-probe share: --expect, --baseline, and the score card. */
#pragma once

#include "launcher/cli/cli.h"

/* Fills in EVIDENCE and, unless it is from inside only, *SUBJECT. */
typedef int gatherer(struct invocation *invocation, struct evidence *evidence,
                     const char **subject);

gatherer gather_self_check;

/* Returns the exit status, or -1. */
int expect_and_print(struct invocation *invocation, gatherer *gather);
