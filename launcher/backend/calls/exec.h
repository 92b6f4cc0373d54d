/* Turns a trapped exec into an event. The supervisor copies only the program's path. */
#pragma once

#include "common/loop.h"
#include "launcher/backend/calls/exec_reader.h"

/* Fills in EVENT. Returns 0, or the errno that the exec must fail with: ENOENT if there is no such
 * program, and otherwise EVENT is marked as denied, since what cannot be read must not run. If
 * READER fails, so does LOOP. */
int exec_read(struct pool *pool, struct exec_reader *reader, struct loop *loop,
              struct caller *caller, struct event *event);
