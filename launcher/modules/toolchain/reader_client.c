#include <fcntl.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/codec.h"
#include "common/fd.h"
#include "launcher/modules/toolchain/search.h"

enum {
    ANSWER_TIMEOUT_MS = 60 * 1000
};

static int exchange(struct needs_reader *reader, struct pool *pool, enum needs_request request,
                    int file, strings *needs)
{
    const struct helper_request start = {"astbox-needs", CONFINE_DESCRIPTORS,
                                         .main = needs_reader_main, .has_stream = true};
    if (!helper_is_started(&reader->helper) &&
        helper_start(&start, &reader->helper, reader->err) < 0)
        return -1;
    SCOPED_CODEC question = {0};
    SCOPED_CODEC answer = {.pool = pool};
    codec_number(&question, request, NEEDS_VERSIONS);
    if (codec_send(&question, reader->helper.channel, file) < 0 ||
        codec_receive_until(&answer, reader->helper.channel, MAX_NEEDS_ANSWER_BYTES, NULL,
                            clock_ms(CLOCK_MONOTONIC) + ANSWER_TIMEOUT_MS) < 0)
        return fail_errno(reader->err, "L3: astbox-needs did not answer");
    codec_strings(&answer, needs);
    return codec_is_complete(&answer) ? 0 : fail(reader->err, "L3: astbox-needs sent a bad answer");
}

strings needs_ask(struct needs_reader *reader, struct pool *pool, enum needs_request request,
                  const char *path)
{
    strings needs = {0};
    struct stat status;
    SCOPED_FD file = fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (reader->has_failed || checked_note(file, path) < 0 ||
        checked_note(fstat(file, &status), path) < 0 || !S_ISREG(status.st_mode) ||
        (request == NEEDS_OF_PROGRAM && !(status.st_mode & S_IXUSR)))
        return needs;
    reader->has_failed = exchange(reader, pool, request, file, &needs) < 0;
    return reader->has_failed ? (strings){0} : needs;
}
