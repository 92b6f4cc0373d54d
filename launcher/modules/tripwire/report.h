/* What is said about the tripwires: to a hook, in a report, and on standard error. */
#pragma once

#include "launcher/modules/tripwire/responder.h"

/* One line of JSON. */
void write_hook_input(struct buf *out, const struct responder *responder, const struct trip *trip);

json_t *json_tripwires(const tripwire_list *tripwires);

/* The `respond` of a report or, with RESPONDER as NULL, of a plan. It is null with no tripwires. */
json_t *json_respond(const tripwire_list *tripwires, const struct responder *responder);

/* One line, which holds the workload's text. */
void describe_trip(struct buf *out, const struct context *context, const struct trip *trip);
