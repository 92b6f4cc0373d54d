/* The escape sequences that may reach the caller's terminal: those that draw, and those that ask
 * what the terminal can do. None reads the user's data, starts a program, touches a file, or
 * changes how the terminal parses what follows. These are pure functions.
 *
 * BODY is what lies between a sequence's introducer and its terminator, if it has one. It has no
 * control characters. */
#pragma once

#include "common/base.h"

/* BODY follows ESC, and ends with the final byte. */
bool sequence_allows_escape(const char *body);
/* BODY follows ESC [, and ends with the final byte. */
bool sequence_allows_csi(const char *body);
/* KIND is the byte after ESC: ']' for OSC, 'P' for DCS, and so on. */
bool sequence_allows_string(char kind, const char *body);

/* Whether it is an OSC 52 that sets the clipboard, and does not ask for it. */
bool sequence_sets_clipboard(char kind, const char *body);

/* For output that is shown again, where a terminal's answer would be taken for typing. Both are
 * for sequences that are allowed. Of the strings, only short titles, links and text can be. */
bool sequence_is_query(bool is_csi, const char *body);
bool sequence_can_replay_string(char kind, const char *body);
