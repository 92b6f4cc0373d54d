/* The broker's end of its channel. Once the supervisor has died, every request fails. */
#pragma once

#include "programs/writes/protocol.h"

struct supervisor {
    int channel;
    bool has_started; /* the command */
    bool has_ended;   /* no more answers will come */
    struct pool *pool;
    LIST(size_t) approved; /* the proposals that are yet to land */
};

/* PATH and TEXT may be NULL. */
void supervisor_tell(const struct supervisor *supervisor, enum writes_message_kind kind,
                     uint64_t number, const char *path, const char *text);
/* The same, with FD unless that is -1. */
void supervisor_send(const struct supervisor *supervisor, enum writes_message_kind kind,
                     uint64_t number, const char *path, const char *text, int fd);
/* Returns -1 with errno. */
int supervisor_ask(struct supervisor *supervisor, enum writes_message_kind kind, uint64_t number,
                   const char *path);
/* Takes what it has sent unasked; with WAITS, at least one word. Returns whether more may come. */
bool supervisor_listen(struct supervisor *supervisor, bool waits);
void supervisor_check_start(struct supervisor *supervisor);
