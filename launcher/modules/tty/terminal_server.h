/* Holds the pseudo-terminal of a detachable run, in place of terminal.h's relay. That runs in a
 * client, which can come and go. The client writes to the pseudo-terminal itself, but output passes
 * through here, where it is always read and the latest is kept.
 *
 *     open → attach → start → (loop; share and unshare) → finish → close
 *
 * `attach`, `start` and `close` accept NULL, for a run that is not detachable. */
#pragma once

#include <termios.h>

#include "launcher/modules/tty/filter_client.h"

struct terminal_server;

/* What a client is given. */
enum {
    SHARED_MASTER,
    SHARED_PEER,
    SHARED_CHANNEL,  /* confine/terminal.h's */
    SHARED_OUTPUT,   /* messages like the master's packets, not yet filtered */
    SHARED_MESSAGES, /* a pipe with astbox's own, where they wait while there is no client */
    SHARED_FD_COUNT,
};

struct shared_terminal {
    struct termios given; /* the modes that the command started with */
    bool may_set_clipboard;
    bool is_first; /* the command has yet to start */
};

/* *CHANNEL is for the sandbox; the caller closes it. */
int terminal_server_open(struct stream_owner *owner, struct terminal_server **opened, int *channel,
                         struct error *err);
/* The caller starts it, before terminal_server_attach. */
struct filter_client *terminal_server_filter_client(struct terminal_server *server);
/* Waits for the sandbox to send the pseudo-terminal. STREAMS say which of this process's standard
 * streams it replaces, by STREAM_TERMINAL. */
int terminal_server_attach(struct terminal_server *server, const int streams[3], struct error *err);
/* Gives up those streams, and joins the loop. */
void terminal_server_start(struct terminal_server *server);

/* Takes a new client in place of any other. It gets the recent output first. The caller closes
 * FDS[SHARED_OUTPUT], and no other. Returns -1 with errno. */
int terminal_server_share(struct terminal_server *server, struct shared_terminal *shared,
                          int fds[SHARED_FD_COUNT]);
void terminal_server_unshare(struct terminal_server *server);

/* For a key's signal, which goes to the job in the foreground. Returns false for any other. */
bool terminal_server_signal(const struct terminal_server *server, int signal_number);
/* Reads all that the stopped command has written, and sends what the client has room for. */
void terminal_server_flush(struct terminal_server *server);
/* Once the command has ended: the same, and returns a file with what there was no room for, or -1.
 * The client is sent no more. */
int terminal_server_end_output(struct terminal_server *server);

/* What is left for the client once the command has ended. */
struct terminal_ending {
    const char *recent_output; /* with the screen put back after it */
    int messages;              /* a file that is standard error from now on, or -1 */
};

/* Closes it too. The ending lasts as long as the process. */
void terminal_server_finish(struct terminal_server *server);
const struct terminal_ending *terminal_server_ending(const struct terminal_server *server);
void terminal_server_close(struct terminal_server *server);
