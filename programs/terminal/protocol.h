/* astbox-terminal takes the escape sequences that could do harm out of a command's output. It holds
 * only its channel, and never a terminal, so it can neither read what is typed nor inject input.
 *
 * It sends one byte once it is confined.
 *
 * A request is one message of raw output. It is answered before the next is sent, with one or more
 * messages: each is a struct filter_reply, followed by bytes to show. */
#pragma once

#include "programs/terminal/protocol/screen.h"

enum {
    FILTER_MAX_STRING_BYTES = 16 << 20, /* an image is one string, held until it is whole */
    FILTER_REQUEST_BYTES = 16 << 10,
    FILTER_REPLY_BYTES = 32 << 10, /* every reply to a request but the last has this many */
    /* All the replies to one request. A byte that is not UTF-8 can become three. */
    FILTER_MAX_ANSWER_BYTES = FILTER_MAX_STRING_BYTES + 4 * FILTER_REQUEST_BYTES,
};

struct filter_reply {
    uint32_t is_last;
    uint32_t has_refused_clipboard;
    struct screen_changes screen; /* once these bytes have been shown */
};

struct filter_settings {
    bool may_set_clipboard;
    bool is_for_replay; /* only what draws is to pass: nothing that asks, rings or notifies */
};

/* DATA points to a struct filter_settings. */
int terminal_filter_main(void *data, int channel);
