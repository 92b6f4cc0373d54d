/* The held files that the user is asked about. These do nothing in a run that does not ask. */
#pragma once

#include "programs/writes/holds.h"

/* For a HOLD that the command has finished writing. */
void proposals_offer(struct write_broker *broker, struct hold *hold);
/* Lands those that have been approved, and withdraws those that are no longer held. */
void proposals_check(struct write_broker *broker);
/* Once the workload is gone: waits for the last answers. */
void proposals_finish(struct write_broker *broker);
