/* Gives the command its standard input without the caller's descriptor. A pipe could be reopened
 * for writing, to put lines into the script that a shell is reading from it.
 *
 * What the command does not read stays for the caller's next reader. So bytes are first only
 * duplicated into the command's pipe, and taken from the source once the command has read them. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"
#include "launcher/modules/tty/owner.h"

struct input_relay {
    const struct stream_owner *owner;
    mode_t type; /* of standard input */
    int file;    /* from input_file_open, in place of all the rest; or -1 */
    off_t start; /* its first offset */

    int pipe;        /* the end that is written, or -1 */
    int reads;       /* a signalfd for SIGIO, which each read from that pipe raises */
    int null;        /* /dev/null */
    size_t offered;  /* bytes that are in both the source and the pipe */
    bool has_unread; /* the pipe was not empty when it was last checked */
    struct buf piece;
    bool has_failed;

    struct watch source_watch;
    struct watch reads_watch;
};

#define INPUT_RELAY_UNSET                               \
    {                                                   \
        .file = -1, .pipe = -1, .reads = -1, .null = -1 \
    }

/* Returns the command's descriptor, or -1 with errno. STATUS is that of standard input. */
int input_relay_open(struct input_relay *relay, const struct stat *status);
/* Call it just before the command starts. It blocks SIGIO, and joins the loop. */
void input_relay_start(struct input_relay *relay);
/* Moves the caller's stream past what the command has read. */
void input_relay_close(struct input_relay *relay);
