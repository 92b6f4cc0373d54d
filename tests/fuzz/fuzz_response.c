/* What an upstream sends, as an HTTP response and as WebSocket frames. Where it is cut into reads
 * makes no difference to what it says, and the secret never gets through. The first byte gives the
 * size of a read. */
#include "programs/proxy/http.h"
#include "programs/proxy/websocket.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "key/key/key+0123"

struct reading {
    struct scrubber scrubber;
    struct http_message message;
    struct buf body;
};

static void reading_free(struct reading *reading)
{
    scrubber_free(&reading->scrubber);
    http_free(&reading->message);
    buf_free(&reading->body);
}

static struct span next_read(struct input *rest, size_t step)
{
    struct input piece = input_next_bytes(rest, step);
    return (struct span){(char *)piece.data, piece.size};
}

static bool shows_secret(const struct buf *text)
{
    return memmem(buf_text(text), text->length, SECRET, strlen(SECRET));
}

static void take_body(void *context, struct span piece)
{
    struct reading *reading = context;
    scrubber_pass(&reading->scrubber, piece, &reading->body);
}

/* Returns whether it is a whole response. */
static bool read_response(struct reading *reading, struct input rest, size_t step)
{
    struct http_message *message = &reading->message;
    http_begin(message, HTTP_RESPONSE, take_body, reading);
    for (struct span left = {0}; !message->complete && !message->problem;) {
        left = left.length > 0 ? left : next_read(&rest, step);
        if (left.length > 0)
            left = http_feed(message, left);
        else
            http_feed_end(message);
    }
    scrubber_finish(&reading->scrubber, &reading->body);
    require(!shows_secret(&reading->body));
    if (message->problem)
        return false;
    list_each(field, message->fields)
        require(*field->name && !strpbrk(field->name, ": \t\r\n") &&
                !strpbrk(field->value, "\r\n"));
    return true;
}

/* As a client would put the messages together, with a NUL after each. */
static void join_frames(const struct buf *frames, struct buf *messages)
{
    for (struct input rest = {(const uint8_t *)buf_text(frames), frames->length}; rest.size > 0;) {
        uint8_t first = input_next_byte(&rest);
        size_t length = input_next_byte(&rest);
        int width = length == 126 ? 2 : length == 127 ? 8 : 0;
        for (length = width ? 0 : length; width > 0; width--)
            length = length << 8 | input_next_byte(&rest);
        struct input payload = input_next_bytes(&rest, length);
        if (first & 0x08) /* a ping, a pong or a close */
            continue;
        buf_add_n(messages, payload.data, payload.size);
        buf_add_n(messages, "", first >> 7);
    }
}

static bool read_frames(struct reading *reading, struct input rest, size_t step)
{
    SCOPED(buf_free) struct buf frames = {0};
    struct websocket socket = {0};
    bool is_valid = true;
    while (is_valid && rest.size > 0)
        is_valid = websocket_pass(&socket, &reading->scrubber, next_read(&rest, step), &frames);
    buf_free(&socket.control);
    join_frames(&frames, &reading->body);
    require(!shows_secret(&reading->body));
    return is_valid && !socket.in_payload && reading->scrubber.held.length == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct pool pool;
    static struct needles needles;
    if (needles.spellings.count == 0)
        needles_add(&pool, &needles, SECRET);

    struct input input = {data, size};
    size_t step = input_next_byte(&input) % 32 + 1U;
    bool is_http = input.size > 0 && input.data[0] == 'H';
    typeof(read_frames) *read = is_http ? read_response : read_frames;
    SCOPED(reading_free) struct reading whole = {.scrubber.needles = &needles};
    SCOPED(reading_free) struct reading split = {.scrubber.needles = &needles};
    bool is_whole = read(&whole, input, input.size);
    if (read(&split, input, step) && is_whole)
        require(is_same(&whole.message.head, &split.message.head) &&
                is_same(&whole.body, &split.body));
    return 0;
}
