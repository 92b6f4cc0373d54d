/* Text from other people, on its way to a terminal, a report or a comparison. */
#pragma once

#include "common/buf.h"
#include "common/pool.h"

/* Appends TEXT as valid UTF-8 that cannot move a cursor, start a line or reorder what is shown:
 * such bytes become \xNN. */
void text_escape(struct buf *out, const char *text);

/* Appends TEXT as valid UTF-8, for a format that does its own quoting. */
void text_repair(struct buf *out, const char *text);

/* Appends WORD as a shell would read it back, so that one word cannot pass for two. RAW is text
 * that is still to be escaped. */
void text_quote(struct buf *raw, const char *word);

/* The one of CANDIDATES (NULL-terminated, not empty) that needs the fewest edits to be WORD. */
const char *text_nearest(const char *word, const char *const *candidates);

/* TEXT without the byte order mark that an editor may have put first. */
const char *text_after_mark(const char *text);

/* Splits TEXT at any of SEPARATORS, dropping empty pieces. */
strings text_split(struct pool *pool, const char *text, const char *separators);

/* Whether TEXT matches the shell-style PATTERNS (NULL-terminated), in any letter case. The first
 * pattern to match decides, and one that starts with '!' means no. */
bool text_matches(const char *text, const char *const *patterns);

/* NAME's value in ENVIRONMENT, or NULL if it is unset or empty. */
const char *environment_get(const char *const *environment, const char *name);
