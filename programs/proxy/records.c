#include "programs/proxy/records.h"

#include "common/pool.h"

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Little more is fetched than the caller can take, as the rest must be kept for each stream. */
static void fetch(struct stream *stream)
{
    struct record_room *room = stream->room;
    size_t length = room->wanted < SSL3_RT_MAX_PACKET_SIZE ? SSL3_RT_MAX_PACKET_SIZE
                                                           : least(room->wanted, sizeof room->in);
    room->unseen = (struct span){room->in, socket_receive(stream, (struct span){room->in, length})};
}

/* The end of the connection is for the stream to report. OpenSSL is only ever told to wait. */
static int give(BIO *transport, char *bytes, size_t length, size_t *given)
{
    struct stream *stream = BIO_get_data(transport);
    struct span *unseen = &stream->room->unseen;
    if (!records_wait(stream) && stream->readable && !stream->ended)
        fetch(stream);
    bool from_before = queue_length(&stream->arrived) > 0;
    struct span next = from_before ? queue_front(&stream->arrived) : *unseen;
    *given = least(length, next.length);
    BIO_clear_retry_flags(transport);
    if (*given == 0) {
        BIO_set_retry_read(transport);
        return 0;
    }
    memcpy(bytes, next.bytes, *given);
    if (from_before)
        queue_take(&stream->arrived, *given);
    else
        *unseen = (struct span){next.bytes + *given, next.length - *given};
    return 1;
}

/* Nothing is taken while the socket is full, or a peer could pile up answers by never reading. */
static int take(BIO *transport, const char *bytes, size_t length, size_t *taken)
{
    struct stream *stream = BIO_get_data(transport);
    struct record_room *room = stream->room;
    bool is_full = queue_length(&stream->unsent) > 0;
    *taken = is_full ? 0 : least(length, sizeof room->out - room->out_length);
    BIO_clear_retry_flags(transport);
    if (*taken == 0) {
        BIO_set_retry_write(transport);
        return 0;
    }
    memcpy(room->out + room->out_length, bytes, *taken);
    room->out_length += *taken;
    return 1;
}

static long control(BIO *transport, int command, long number, void *pointer)
{
    (void)transport;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

void records_attach(struct stream *stream)
{
    BIO_METHOD **method = &stream->room->method;
    if (!*method && (!(*method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "astbox records")) ||
                     !BIO_meth_set_read_ex(*method, give) ||
                     !BIO_meth_set_write_ex(*method, take) || !BIO_meth_set_ctrl(*method, control)))
        out_of_memory();
    BIO *transport = BIO_new(*method);
    if (!transport)
        out_of_memory();
    BIO_set_data(transport, stream);
    BIO_set_init(transport, 1);
    SSL_set_bio(stream->tls, transport, transport);
}

void records_flush(struct stream *stream)
{
    struct record_room *room = stream->room;
    struct span written = {room->out, room->out_length};
    bool can_send = written.length > 0 && stream->writable && !stream->write_closed;
    size_t sent = can_send ? socket_send(stream, written) : 0;
    if (sent < written.length && !stream->write_closed)
        buf_add_n(&stream->unsent.buf, written.bytes + sent, written.length - sent);
    if (room->unseen.length > 0)
        buf_add_n(&stream->arrived.buf, room->unseen.bytes, room->unseen.length);
    else if (queue_length(&stream->arrived) == 0)
        queue_free(&stream->arrived);
    room->unseen.length = room->out_length = 0;
    room->wanted = 0;
}

size_t records_resend(struct stream *stream)
{
    struct queue *unsent = &stream->unsent;
    if (queue_length(unsent) == 0 || !stream->writable || stream->write_closed)
        return 0;
    size_t sent = socket_send(stream, queue_front(unsent));
    queue_take(unsent, sent);
    if (queue_length(unsent) == 0)
        queue_free(unsent);
    return sent;
}

bool records_wait(const struct stream *stream)
{
    return queue_length(&stream->arrived) > 0 || stream->room->unseen.length > 0;
}

bool records_fit_another(const struct stream *stream)
{
    return sizeof stream->room->out - stream->room->out_length >= SSL3_RT_MAX_PACKET_SIZE;
}
