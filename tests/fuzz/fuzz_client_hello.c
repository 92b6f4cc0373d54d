/* A TLS ClientHello. However it is split, the proxy finds the name that a server would.
 *
 * OpenSSL does the parsing, and a fuzzer cannot see into it. So a plain reading of RFC 8446 and
 * RFC 6066 stands for the server here, and guides the fuzzer too. The input is also tried as the
 * extensions of a valid ClientHello, where a change need not repair three lengths to get through.
 */
#include "programs/proxy/tls.h"
#include "tests/fuzz/fuzz.h"

enum {
    HANDSHAKE = 0x16,
    CLIENT_HELLO = 1,
    SERVER_NAME = 0,
    VERSION_AND_RANDOM_BYTES = 34,
};

static size_t next_number(struct input *rest, int width)
{
    size_t number = 0;
    while (width-- > 0)
        number = number << 8 | input_next_byte(rest);
    return number;
}

/* What follows a length of WIDTH bytes. */
static struct input next_vector(struct input *rest, int width)
{
    size_t length = next_number(rest, width);
    return input_next_bytes(rest, length);
}

static void read_name(struct input records, struct buf *name)
{
    SCOPED(buf_free) struct buf joined = {0};
    while (input_next_byte(&records) == HANDSHAKE) {
        (void)next_number(&records, 2);
        struct input fragment = next_vector(&records, 2);
        buf_add_n(&joined, fragment.data, fragment.size);
    }
    struct input messages = {(const uint8_t *)buf_text(&joined), joined.length};
    if (input_next_byte(&messages) != CLIENT_HELLO)
        return;
    struct input hello = next_vector(&messages, 3);
    (void)input_next_bytes(&hello, VERSION_AND_RANDOM_BYTES);
    (void)next_vector(&hello, 1); /* the session */
    (void)next_vector(&hello, 2); /* ciphers */
    (void)next_vector(&hello, 1); /* ways to compress */
    for (struct input extensions = next_vector(&hello, 2); extensions.size > 0;) {
        size_t type = next_number(&extensions, 2);
        struct input body = next_vector(&extensions, 2);
        /* Two names run together, which nothing that the proxy finds would equal. */
        for (struct input names = next_vector(&body, 2); type == SERVER_NAME && names.size > 0;) {
            (void)input_next_byte(&names);
            struct input one = next_vector(&names, 2);
            buf_add_n(name, one.data, one.size);
        }
    }
}

static enum client_hello parse(struct sni_parser *state, struct input rest, size_t step)
{
    static SSL_CTX *context;
    enum client_hello state_of_hello = HELLO_PARTIAL;
    while (state_of_hello == HELLO_PARTIAL && rest.size > 0) {
        struct input piece = input_next_bytes(&rest, step);
        state_of_hello =
            sni_parser_feed(&context, state, (struct span){(char *)piece.data, piece.size});
    }
    SSL_free(state->reader);
    return state_of_hello;
}

static void try_hello(struct input input)
{
    SCOPED(buf_free) struct buf name = {0};
    struct sni_parser whole = {0};
    struct sni_parser split = {0};
    enum client_hello state_of_hello = parse(&whole, input, input.size);
    require(state_of_hello == parse(&split, input, 7) && streq(whole.name, split.name));
    read_name(input, &name);
    if (state_of_hello == HELLO_COMPLETE)
        require(name.length == strlen(whole.name) && streq(buf_text(&name), whole.name));
}

static void add_vector(struct buf *out, int width, const void *bytes, size_t length)
{
    while (width-- > 0)
        buf_add_char(out, (char)(length >> 8 * width));
    buf_add_n(out, bytes, length);
}

/* The first byte says how long each record is. */
static void try_as_extensions(struct input input)
{
    static const char opening[VERSION_AND_RANDOM_BYTES] = "\x03\x03";
    SCOPED(buf_free) struct buf hello = {0};
    SCOPED(buf_free) struct buf message = {0};
    SCOPED(buf_free) struct buf records = {0};
    size_t record_bytes = 4 * (size_t)input_next_byte(&input) + 1;
    buf_add_n(&hello, opening, sizeof opening);
    add_vector(&hello, 1, "", 0);
    add_vector(&hello, 2, "\x13\x01\xc0\x2b", 4);
    add_vector(&hello, 1, "", 1);
    add_vector(&hello, 2, input.data, input.size);
    buf_add_char(&message, CLIENT_HELLO);
    add_vector(&message, 3, hello.data, hello.length);
    for (struct input rest = {(const uint8_t *)message.data, message.length}; rest.size > 0;) {
        struct input fragment = input_next_bytes(&rest, record_bytes);
        buf_add(&records, "\x16\x03\x01");
        add_vector(&records, 2, fragment.data, fragment.size);
    }
    try_hello((struct input){(const uint8_t *)records.data, records.length});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (size > 0 && data[0] == HANDSHAKE ? try_hello : try_as_extensions)((struct input){data, size});
    return 0;
}
