/* Takes out of a command's output whatever sequences.h does not allow.
 *
 * Terminals differ in how they read a broken sequence, so none is passed on. A sequence or a UTF-8
 * character is held until it is whole, and then written out again in its plain 7-bit form. */
#pragma once

#include "common/buf.h"
#include "programs/terminal/protocol.h"

enum {
    FILTER_MAX_CONTROL_BYTES = 256
};

struct clipboard_access {
    bool may_set;
    bool was_refused;
};

enum filter_state {
    FILTER_TEXT,
    FILTER_ESCAPE,
    FILTER_CSI,
    FILTER_STRING,
    FILTER_STRING_ESCAPE, /* after an ESC, which may start the terminator */
};

/* Set the first two, and leave the rest zero. */
struct terminal_filter {
    struct clipboard_access *clipboard;
    bool is_for_replay;
    enum filter_state state;
    char kind; /* of the string: the byte after its ESC */
    struct buf body;
    bool is_too_long;
    unsigned char character[4]; /* the start of one in UTF-8 */
    size_t character_length;
};

/* Appends to OUT what may be shown. The result does not depend on how the input is divided. */
void filter_add(struct terminal_filter *filter, const char *bytes, size_t length, struct buf *out);
void filter_free(struct terminal_filter *filter);
