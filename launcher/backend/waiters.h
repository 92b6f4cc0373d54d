#pragma once

#include "common/base.h"

/* The operation `awaits_input` of core/backend.h. It needs no sandbox, so `astbox exec` can use it
 * too. */
bool waiters_exist(int master, int peer);
