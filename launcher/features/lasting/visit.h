/* A call on the supervisor of a sandbox that lasts, by way of the operator's socket. */
#pragma once

#include "launcher/features/control/protocol.h"
#include "launcher/features/lasting/wire.h"
#include "launcher/store/lookup.h"

enum {
    VISIT_WAKE_MS = 200 /* between looks at whether the supervisor has been stopped */
};

struct visit {
    const struct found_run *run;
    int connection;
    int messages; /* for VERB_STOP: see detach.h */
    struct greeting greeting;
    bool is_too_late; /* it failed because the workload is gone already */
};

#define VISIT_UNSET                      \
    {                                    \
        .connection = -1, .messages = -1 \
    }

int visit_open(const struct found_run *run, enum control_verb verb, struct visit *visit,
               struct error *err);
/* As channel_receive. A supervisor that is stopped meanwhile is continued. */
int visit_receive(const struct visit *visit, void *message, size_t size);
/* For a run that is past taking calls: returns when it has cleaned up. */
void visit_outwait(const struct found_run *run);
void visit_close(struct visit *visit);
