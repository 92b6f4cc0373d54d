/* Copies one of the command's output streams from a pipe to the caller's file, pipe, socket or
 * device. It never waits for the caller's reader. */
#pragma once

#include <sys/types.h>

#include "common/buf.h"
#include "launcher/modules/tty/filter_client.h"

struct output_relay {
    const struct stream_owner *owner;
    int from; /* a pipe, or -1 */
    int to;
    mode_t type;      /* of TO */
    bool is_terminal; /* whether TO is one; what is written to it is then filtered */
    struct filter_client filter;
    uint64_t max_file_bytes; /* or 0 */
    uint64_t total_bytes;    /* read so far */
    uint64_t last_byte;      /* the total at which it ends, once the command has */
    bool is_ending;

    struct buf pending; /* read, and not yet written */
    size_t written;
    bool is_backed_up; /* TO took no more */
    bool has_lost;     /* some output, and not because the reader closed its end */

    struct watch from_watch;
    struct watch to_watch;
};

/* Returns the end that the command writes to, or -1 with errno. TYPE is the st_mode of TO. */
int output_relay_open(struct output_relay *relay, mode_t type);
/* Joins the loop. */
void output_relay_start(struct output_relay *relay);

/* From now on it copies only what has been written already. */
void output_relay_end(struct output_relay *relay);
/* After that: copies what it can, and returns whether nothing is left. */
bool output_relay_flush(struct output_relay *relay);
void output_relay_close(struct output_relay *relay);
