/* Lines for a terminal. Everything that is written is escaped, so the only control sequences that
 * reach it are the colours added here. */
#pragma once

#include "common/buf.h"

enum ink {
    INK_PLAIN,
    INK_BOLD,
    INK_FAINT,
    INK_RED,
    INK_YELLOW,
    INK_CYAN,
    INK_GREEN,
};

struct printer {
    struct buf *out;
    bool colour;
};

/* Whether FD is a terminal whose user has not asked to go without colour. */
bool print_wants_colour(int fd);

void print_inked(struct printer printer, enum ink ink, const char *format, ...) PRINTF(3, 4);
/* Adds plain text and ends the line, with no spaces at its end. */
void print_line(struct buf *out, const char *format, ...) PRINTF(2, 3);
void print_end_line(struct buf *out);
