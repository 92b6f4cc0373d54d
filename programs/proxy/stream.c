#include "programs/proxy/stream.h"

#include <errno.h>
#include <linux/sockios.h>
#include <openssl/err.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/pool.h"
#include "common/tcp.h"
#include "programs/proxy/records.h"

struct span queue_front(const struct queue *queue)
{
    if (!queue->buf.data)
        return (struct span){0};
    return (struct span){queue->buf.data + queue->taken, queue->buf.length - queue->taken};
}

void queue_take(struct queue *queue, size_t length)
{
    queue->taken += length;
    struct span rest = queue_front(queue);
    /* Moving the rest only when it is the smaller part keeps the cost linear. */
    if (queue->taken > 0 && rest.length <= queue->taken) {
        memcpy(queue->buf.data, rest.bytes, rest.length);
        buf_resize(&queue->buf, rest.length);
        queue->taken = 0;
    }
}

void queue_free(struct queue *queue)
{
    buf_free(&queue->buf);
    queue->taken = 0;
}

void stream_note_events(struct stream *stream, uint32_t events)
{
    stream->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    stream->has_failed |= (events & EPOLLERR) != 0;
    stream->readable |= (events & EPOLLIN) || stream->hung_up;
    stream->writable |= (events & EPOLLOUT) || stream->hung_up;
}

/* Sorts out a TLS call that did not succeed. Returns true if it only has to wait. */
static bool tls_must_wait(struct stream *stream, int result)
{
    int kind = SSL_get_error(stream->tls, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return true;
    long verdict = SSL_get_verify_result(stream->tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    if (verdict != X509_V_OK)
        stream->problem = X509_verify_cert_error_string(verdict);
    else if (kind != SSL_ERROR_ZERO_RETURN)
        stream->problem = reason ? reason : "TLS failed";
    return false;
}

bool stream_is_shaking_hands(const struct stream *stream)
{
    return stream->tls && !SSL_is_init_finished(stream->tls);
}

/* Nothing is sent until the handshake, and with it the check of the certificate, is over. */
static bool is_ready(struct stream *stream)
{
    if (!stream_is_shaking_hands(stream))
        return stream->fd >= 0;
    int result = SSL_do_handshake(stream->tls);
    bool failed = result != 1 && !tls_must_wait(stream, result);
    records_flush(stream);
    if (failed || (result != 1 && (stream->ended || stream->write_closed)))
        stream->ended = stream->write_closed = true;
    return result == 1;
}

static bool has_input(const struct stream *stream)
{
    return stream->readable ||
           (stream->tls && (records_wait(stream) || SSL_pending(stream->tls) > 0));
}

static size_t read_tls(struct stream *stream, struct span room)
{
    size_t total = 0;
    while (total < room.length && !stream->ended && has_input(stream)) {
        size_t got = 0;
        stream->room->wanted = room.length - total;
        if (SSL_read_ex(stream->tls, room.bytes + total, room.length - total, &got) != 1) {
            stream->ended |= !tls_must_wait(stream, 0);
            break;
        }
        total += got;
    }
    records_flush(stream);
    return total;
}

/* The kernel reports a reset once, to a read or a write. It says EPIPE if the peer had ended its
 * half in order before that. */
static void note_failure(struct stream *stream)
{
    stream->was_reset |= errno != EPIPE;
    stream->has_failed = true;
    stream->problem = strerror(errno);
}

size_t socket_receive(struct stream *stream, struct span room)
{
    ssize_t got = recv(stream->fd, room.bytes, room.length, 0);
    /* A short read has emptied the socket, which saves the call that would say so. */
    stream->readable = got == (ssize_t)room.length || (got > 0 && stream->hung_up);
    stream->ended = got == 0 || (got < 0 && errno != EAGAIN);
    if (got < 0 && stream->ended)
        note_failure(stream);
    return got > 0 ? (size_t)got : 0;
}

struct span stream_read(struct stream *stream, struct span room)
{
    if (stream->unread.length > 0) {
        /* It came from a read into the same room, so it fits even if less is asked for now. */
        room.length = stream->unread.length;
        memcpy(room.bytes, stream->unread.data, room.length);
        buf_free(&stream->unread);
    } else if (stream->ended || !is_ready(stream) || !has_input(stream)) {
        room.length = 0;
    } else {
        room.length = stream->tls ? read_tls(stream, room) : socket_receive(stream, room);
    }
    return room;
}

bool stream_has_input(struct stream *stream)
{
    if (stream->unread.length > 0 || queue_length(&stream->arrived) > 0)
        return true;
    ssize_t got = recv(stream->fd, &(char){0}, 1, MSG_PEEK);
    if (got < 0 && errno != EAGAIN)
        note_failure(stream);
    return got > 0;
}

void stream_unread(struct stream *stream, struct span rest)
{
    if (rest.length > 0)
        buf_add_n(&stream->unread, rest.bytes, rest.length);
}

bool stream_ended_in_order(const struct stream *stream)
{
    return !stream->tls || (SSL_get_shutdown(stream->tls) & SSL_RECEIVED_SHUTDOWN);
}

size_t socket_send(struct stream *stream, struct span bytes)
{
    ssize_t result = send(stream->fd, bytes.bytes, bytes.length, MSG_NOSIGNAL);
    stream->writable = result == (ssize_t)bytes.length;
    stream->write_closed = result < 0 && errno != EAGAIN;
    if (stream->write_closed)
        note_failure(stream);
    return result > 0 ? (size_t)result : 0;
}

static size_t write_tls(struct stream *stream, struct span bytes)
{
    size_t total = 0;
    bool failed = false;
    while (total < bytes.length && records_fit_another(stream) && !failed) {
        size_t taken = 0;
        failed = SSL_write_ex(stream->tls, bytes.bytes + total, bytes.length - total, &taken) != 1;
        total += taken;
    }
    /* Flushing makes room for OpenSSL to write, but what it wants to read takes another event. */
    bool is_broken = failed && !tls_must_wait(stream, 0);
    records_flush(stream);
    stream->writable &= !(failed && SSL_want_read(stream->tls));
    stream->write_closed |= is_broken;
    return total;
}

static size_t write_some(struct stream *stream, struct span bytes)
{
    size_t sent = 0;
    while (sent < bytes.length && !stream->write_closed && is_ready(stream) && stream->writable &&
           queue_length(&stream->unsent) == 0) {
        struct span rest = {bytes.bytes + sent, bytes.length - sent};
        sent += stream->tls ? write_tls(stream, rest) : socket_send(stream, rest);
    }
    return sent;
}

void stream_write(struct stream *stream, struct span bytes)
{
    size_t sent = stream_backlog(stream) == 0 ? write_some(stream, bytes) : 0;
    if (sent < bytes.length)
        buf_add_n(&stream->out.buf, bytes.bytes + sent, bytes.length - sent);
}

bool stream_flush(struct stream *stream)
{
    if (stream_backlog(stream) == 0)
        return false;
    size_t resent = records_resend(stream);
    size_t sent = write_some(stream, queue_front(&stream->out));
    queue_take(&stream->out, sent);
    if (stream->write_closed) {
        queue_free(&stream->out);
        queue_free(&stream->unsent);
    }
    return resent > 0 || sent > 0 || stream->write_closed;
}

void stream_start_tls(struct stream *stream, SSL *tls, struct record_room *room)
{
    stream->tls = tls;
    stream->room = room;
    stream->arrived.buf = stream->unread;
    stream->unread = (struct buf){0};
    records_attach(stream);
}

static void end_tls(struct stream *stream)
{
    if (!stream->tls || stream->problem || stream->is_cut_short || stream->write_closed ||
        stream_backlog(stream) > 0 || stream_is_shaking_hands(stream) ||
        (SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN))
        return;
    if (SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
    records_flush(stream);
}

void stream_finish(struct stream *stream)
{
    end_tls(stream);
    if (stream->write_closed || stream_backlog(stream) > 0)
        return;
    (void)shutdown(stream->fd, SHUT_WR);
    stream->write_closed = true;
    if (stream->resets)
        tcp_reset_on_close(stream->fd, false);
    stream->resets = false;
}

void stream_reset_on_close(struct stream *stream)
{
    if (!stream->resets && stream->fd >= 0)
        tcp_reset_on_close(stream->fd, true);
    stream->resets = stream->fd >= 0;
}

bool stream_is_delivered(const struct stream *stream)
{
    int unacknowledged = 0;
    return stream->has_failed ||
           (stream_backlog(stream) == 0 &&
            (ioctl(stream->fd, SIOCOUTQ, &unacknowledged) < 0 || unacknowledged == 0));
}

void stream_close(struct stream *stream)
{
    if (!stream->resets)
        end_tls(stream);
    SSL_free(stream->tls);
    fd_close(&stream->fd);
    queue_free(&stream->out);
    queue_free(&stream->arrived);
    queue_free(&stream->unsent);
    buf_free(&stream->unread);
    *stream = (struct stream){.fd = -1};
}
