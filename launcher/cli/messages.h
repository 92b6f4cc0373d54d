/* A queue for astbox's own messages. A supervisor that waited for a full standard error would miss
 * signals, the operator and the tripwires, and a workload can fill it at will. */
#pragma once

#include "common/loop.h"

/* From now on `say` never waits in this process. What standard error does not take is queued, and
 * written from LOOP. */
void messages_queue(struct loop *loop);
/* After that: for messages that are another astbox process's, and so are escaped already. */
void messages_add(const char *text, size_t length);
/* Before the process ends, and while that struct loop still exists. Waits for the reader as
 * common/stall.h describes. */
void messages_finish(void);
