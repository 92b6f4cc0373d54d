/* A queue for astbox's own messages. A supervisor that waited for a full standard error would miss
 * signals, the operator and the tripwires, and a workload can fill it at will. */
#pragma once

#include "common/base.h"

/* From now on `say` never waits in this process. What standard error does not take is queued. */
void messages_queue(void);
/* While they are held, none is written: the last of the command's output comes first. */
void messages_hold(bool holds);

/* Whether to call messages_write when standard error is writable. */
bool messages_are_waiting(void);
void messages_write(void);
/* Before the process ends. Waits for the reader as stall.h describes. */
void messages_finish(void);
