/* One non-blocking socket, with or without TLS, and the bytes that wait to go out of it. */
#pragma once

#include <openssl/ssl.h>

#include "common/buf.h"

struct span {
    char *bytes;
    size_t length;
};

/* Bytes are added to `buf` and taken from its front. */
struct queue {
    struct buf buf;
    size_t taken;
};

static inline size_t queue_length(const struct queue *queue)
{
    return queue->buf.length - queue->taken;
}

struct span queue_front(const struct queue *queue);
void queue_take(struct queue *queue, size_t length);
void queue_free(struct queue *queue);

struct record_room;

struct stream {
    int fd; /* -1 until it is connected; output can be queued before that */
    struct queue out;
    struct buf unread;
    bool readable, writable, hung_up; /* as far as edge-triggered epoll has told */
    bool ended;                       /* nothing more will come in */
    bool write_closed;                /* nothing more can go out */
    const char *problem;              /* why, unless it was an orderly end */
    bool is_cut_short;                /* what went out is not whole, so TLS must not say it is */
    bool was_reset;                   /* what came in may not be whole */
    bool has_failed;                  /* the kernel has given the connection up */
    bool resets;                      /* closing it, or the proxy's death, resets it */

    SSL *tls;
    struct record_room *room;
    struct queue arrived, unsent; /* TLS records that OpenSSL, or the socket, has yet to take */
};

void stream_note_events(struct stream *stream, uint32_t events);

/* Reads into ROOM, which the next read of any stream may reuse. An empty result means that there is
 * nothing for now, or that the stream has ended. */
struct span stream_read(struct stream *stream, struct span room);
/* Whether bytes wait to be read, by a look at the socket itself. */
bool stream_has_input(struct stream *stream);
/* Puts back the end of what was just read. */
void stream_unread(struct stream *stream, struct span rest);

/* Over TLS, whether the peer said so itself. Anyone on the way can close a connection. */
bool stream_ended_in_order(const struct stream *stream);

/* Sends what it can straight from BYTES, and queues the rest. */
void stream_write(struct stream *stream, struct span bytes);
/* Returns whether anything changed. */
bool stream_flush(struct stream *stream);
static inline size_t stream_backlog(const struct stream *stream)
{
    return queue_length(&stream->out) + queue_length(&stream->unsent);
}

/* Takes over TLS. What was put back is the start of the handshake. */
void stream_start_tls(struct stream *stream, SSL *tls, struct record_room *room);
bool stream_is_shaking_hands(const struct stream *stream);
/* Tells the peer that nothing more will be sent. Call it with no backlog, until it is
 * `write_closed`. */
void stream_finish(struct stream *stream);
/* From now until stream_finish, the peer gets a reset if the stream is closed. */
void stream_reset_on_close(struct stream *stream);
/* Whether the peer has acknowledged all that was written, or never will. No event reports this. */
bool stream_is_delivered(const struct stream *stream);
void stream_close(struct stream *stream);

/* For records.c: the socket itself. Each returns how many bytes moved. */
size_t socket_receive(struct stream *stream, struct span room);
size_t socket_send(struct stream *stream, struct span bytes);
