/* How far the caller's terminal follows the command's. These are pure functions. */
#pragma once

#include <termios.h>

#include "common/base.h"

/* OUTER, with INNER's editing, echo and translation. It keeps its speed and its line settings. A
 * key that signals the caller's processes can be switched off, but never moved: a workload could
 * otherwise pick a byte that the terminal sends in reply to a query. */
struct termios modes_mirror(const struct termios *outer, const struct termios *inner);

/* Whether the two would treat input and output alike. */
bool modes_match(const struct termios *left, const struct termios *right);

/* The signal that KEY stands for in MODES, or 0. */
int modes_signal_of(const struct termios *modes, cc_t key);

bool modes_add_returns(const struct termios *modes);
