/* Under a disk cap, only the supervisor has the layers. It lends them to `astbox diff`, through a
 * socket in the stage's directory. These return -1 with errno. */
#pragma once

#include "programs/stage/protocol/stage.h"

/* Returns the listener. */
int live_listen(const struct stage *stage);
/* Sends MEMORY to one caller. */
void live_lend(int listener, int memory);
void live_remove(const struct stage *stage);

/* Returns the directory of layers. */
int live_borrow(const struct stage *stage);
