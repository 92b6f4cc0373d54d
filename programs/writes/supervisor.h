/* The broker's end of its channel. Once the supervisor has died, every request fails. */
#pragma once

#include "programs/writes/protocol.h"

struct supervisor {
    int channel;
    bool has_started; /* the command */
};

/* PATH and TEXT may be NULL. */
void supervisor_tell(const struct supervisor *supervisor, enum writes_message_kind kind,
                     uint64_t number, const char *path, const char *text);
/* Returns -1 with errno. */
int supervisor_ask(struct supervisor *supervisor, enum writes_message_kind kind, uint64_t number,
                   const char *path);
void supervisor_check_start(struct supervisor *supervisor);
