/* What a helper sends the supervisor: a record of any layout, and a stream of findings. */
#include <limits.h>
#include <sys/socket.h>

#include "common/codec.h"
#include "common/text.h"
#include "programs/scan/protocol.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_STREAM_BYTES = 32 * 1024 /* a socket takes this much without a reader */
};

static void require_plain(struct pool *pool, const char *path)
{
    SCOPED(buf_free) struct buf joined = {0};
    strings names = text_split(pool, path, "/");
    list_each(name, names) {
        require(!streq(*name, ".") && !streq(*name, ".."));
        buf_format(&joined, "/%s", *name);
    }
    require(strlen(path) < PATH_MAX && streq(path, names.count > 0 ? buf_text(&joined) : "/"));
}

/* Decodes one field of the type that LETTER names, and encodes it again. */
static void copy_field(uint8_t letter, struct codec *decoder, struct codec *encoder)
{
    uint64_t number = 0;
    const char *text = NULL;
    size_t length = 0;
    strings list = {0};
    struct codec *both[] = {decoder, encoder};
    array_each(codec, both) {
        if (letter == 'b')
            codec_bytes(*codec, &text, &length);
        else if (letter == 't')
            codec_text(*codec, &text);
        else if (letter == 'p')
            codec_path(*codec, &text);
        else if (letter == 's')
            codec_strings(*codec, &list);
        else
            codec_number(*codec, number, letter);
    }
    require(number <= letter && (!text || letter != 'b' || text[length] == '\0'));
    if (letter == 'p' && !decoder->has_failed)
        require_plain(decoder->pool, text);
}

/* A record has one encoding, so whatever is accepted must encode to the same bytes. */
static void try_as_record(struct pool *pool, struct input layout, struct input record)
{
    SCOPED_CODEC decoder = {.pool = pool};
    SCOPED_CODEC encoder = {0};
    buf_add_n(&decoder.bytes, record.data, record.size);
    while (layout.size > 0)
        copy_field(input_next_byte(&layout), &decoder, &encoder);
    require(decoder.position <= record.size);
    require(!codec_is_complete(&decoder) || is_same(&decoder.bytes, &encoder.bytes));
}

static void try_as_findings(struct pool *pool, struct input stream)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    stream = input_next_bytes(&stream, MAX_STREAM_BYTES);
    require(fd_write_all(ends[1], stream.data, stream.size) == 0);
    fd_close(&ends[1]);
    for (struct finding finding; finding_receive(pool, ends[0], 0, &finding) == 0;) {
        require(finding.kind < FINDING_KIND_COUNT && finding.secret < SECRET_KIND_COUNT);
        require(finding.code >= 0 && finding.summary.depth >= 0);
        require(finding.data ? finding.data[finding.length] == '\0' : finding.length == 0);
        require_plain(pool, finding.path);
    }
    fd_close(&ends[0]);
}

/* The first part is the layout. If it is empty, the rest is a stream. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct input rest = {data, size};
    struct input layout = input_next_part(&rest);
    if (layout.size > 0)
        try_as_record(&pool, layout, rest);
    else
        try_as_findings(&pool, rest);
    return 0;
}
