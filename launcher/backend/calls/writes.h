/* Finds the name that a trapped call is about to write to or create. Nothing is allowed or refused
 * here: the event only lets a module tell the workload's changes from the user's. */
#pragma once

#include "launcher/backend/calls/caller.h"
#include "launcher/core/event.h"

struct write_target {
    int root; /* the sandbox's, beneath which every path is resolved */
    bool (*decide)(void *data, struct event *event);
    void *data;
};

bool call_is_write(int number);

/* Gives `decide` an EVENT_WRITE, unless the call is bound to fail. */
void write_report(const struct write_target *target, struct caller *caller);
