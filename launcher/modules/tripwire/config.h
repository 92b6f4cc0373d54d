/* The profile's `respond`: which events to wait for, and what to do then. */
#pragma once

#include "launcher/core/hooks.h"

enum {
    MAX_TRIPWIRES = 64,
    MAX_EVENT_COUNT = 1000000000,
};

enum trigger {
    TRIGGER_NETWORK,
    TRIGGER_ACTION,
    TRIGGER_SYSCALL,
    TRIGGER_PATH,
    TRIGGER_LIMIT,
    TRIGGER_DECOY,
    TRIGGER_COUNT,
};

enum response {
    RESPONSE_ALERT,
    RESPONSE_REVOKE,
    RESPONSE_FREEZE,
    RESPONSE_KILL,
    RESPONSE_COUNT,
};

struct tripwire {
    const char *origin;
    enum trigger trigger;
    uint64_t count; /* it trips at this event */
    enum response response;
    struct hook_command hook;
};

typedef LIST(struct tripwire) tripwire_list;

extern const char *const trigger_names[TRIGGER_COUNT + 1];
extern const char *const response_names[RESPONSE_COUNT + 1];

/* Adds those of one profile. */
int tripwires_read(tripwire_list *tripwires, const struct key_input *input);

bool tripwires_wait_for(const tripwire_list *tripwires, enum trigger trigger);
