/* `astbox start` returns while its supervisor goes on, holding no descriptor of the caller's. The
 * supervisor's standard error is a file in memory; `start` and `stop` each show their part of it.
 */
#pragma once

#include "common/helper.h"

struct daemon {
    struct helper process;
    int messages;
    LIST(int) inherited; /* what the caller left open, which a profile or a route may name */
};

/* As helper_fork_daemon. The child has the caller's streams until daemon_detach_streams. */
int daemon_fork(struct pool *pool, struct daemon *daemon, struct error *err);
int daemon_detach_streams(const struct daemon *daemon, struct error *err);
void daemon_close_inherited(struct daemon *daemon);

/* Copies what was written to MESSAGES after its first FROM bytes to standard error. */
void daemon_show_messages(int messages, off_t from);
