/* What the relays need from the process that runs them: the supervisor, or `astbox exec`. */
#pragma once

#include "common/loop.h"
#include "common/pool.h"

struct stream_owner {
    struct pool *pool;
    struct loop *loop;
    /* Tells the user that ACTION has failed with the errno CODE. */
    void (*report_error)(void *data, const char *action, int code);
    /* As the back end's operation of that name. */
    bool (*awaits_input)(void *data, int master, int peer);
    void *data;
    bool may_set_clipboard;

    /* The relays set these. */
    bool has_refused_clipboard;
    bool has_filter_failed;
};
