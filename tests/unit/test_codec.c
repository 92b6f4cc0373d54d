#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/codec.h"
#include "common/fd.h"
#include "tests/unit/unit.h"

enum {
    LIMIT = 1 << 24
};

struct record {
    int number;
    bool flag;
    const char *text;
    const char *path;
    const char *bytes;
    size_t length;
    strings list;
};

static void transfer(struct codec *codec, struct record *record)
{
    codec_number(codec, record->number, UINT64_MAX);
    codec_number(codec, record->flag, true);
    codec_text(codec, &record->text);
    codec_path(codec, &record->path);
    codec_bytes(codec, &record->bytes, &record->length);
    codec_strings(codec, &record->list);
}

/* Decodes the first LENGTH bytes of what ENCODER holds. */
static bool decode(struct pool *pool, const struct codec *encoder, size_t length,
                   struct record *record)
{
    SCOPED_CODEC decoder = {.pool = pool};
    buf_add_n(&decoder.bytes, buf_text(&encoder->bytes), length);
    *record = (struct record){0};
    transfer(&decoder, record);
    return codec_is_complete(&decoder);
}

static bool round_trip(struct pool *pool, struct record sent, struct record *got)
{
    SCOPED_CODEC encoder = {0};
    transfer(&encoder, &sent);
    return decode(pool, &encoder, encoder.bytes.length, got);
}

static struct record full_record(struct pool *pool)
{
    struct record record = {-7, true, "text", "/a/b", "x\0y", .length = 3};
    list_add(pool, record.list, "one");
    list_add(pool, record.list, "");
    return record;
}

static void a_record_comes_back_as_it_was(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct record got;
    assert_true(round_trip(&pool, full_record(&pool), &got));
    assert_int_equal(got.number, -7);
    assert_true(got.flag);
    assert_string_equal(got.text, "text");
    assert_string_equal(got.path, "/a/b");
    assert_int_equal(got.length, 3);
    assert_memory_equal(got.bytes, "x\0y", 4);
    assert_int_equal(got.list.count, 2);
    assert_string_equal(got.list.items[1], "");

    assert_true(round_trip(&pool, (struct record){.path = "/", .bytes = ""}, &got));
    assert_null(got.text);
    assert_non_null(got.bytes);
}

static void a_record_that_is_short_or_long_is_incomplete(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_CODEC encoder = {0};
    struct record record = full_record(&pool);
    transfer(&encoder, &record);
    for (size_t length = 0; length < encoder.bytes.length; length++) {
        assert_false(decode(&pool, &encoder, length, &record));
        assert_non_null(record.path);
    }
    buf_add_char(&encoder.bytes, '\0');
    assert_false(decode(&pool, &encoder, encoder.bytes.length, &record));
}

static void only_a_plain_path_is_accepted(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    const char *longest = pool_format(&pool, "/%0*d", PATH_MAX - 2, 0);
    const char *const good[] = {"/", "/...", "/.a/..b/c..", longest};
    const char *const bad[] = {NULL,    "",        "a",      "//",
                               "/a//b", "/a/",     "/..",    "/a/.",
                               "/a/..", "/a/../b", "/a/./b", pool_format(&pool, "%s0", longest)};
    struct record got;
    array_each(path, good)
        assert_true(round_trip(&pool, (struct record){.path = *path}, &got));
    array_each(path, bad) {
        assert_false(round_trip(&pool, (struct record){.path = *path}, &got));
        assert_string_equal(got.path, "");
    }
}

static struct codec decoder_of(struct pool *pool, uint64_t first, const char *rest, size_t length)
{
    struct codec decoder = {.pool = pool};
    buf_add_n(&decoder.bytes, &first, sizeof first);
    buf_add_n(&decoder.bytes, rest, length);
    return decoder;
}

static void forged_numbers_and_lengths_fail(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_CODEC number = decoder_of(&pool, 2, "\1\0\0\0\0\0\0\0", 8);
    assert_int_equal(codec_u64(&number, 0, 1), 0);
    assert_int_equal(codec_u64(&number, 0, UINT64_MAX), 0); /* as is all that follows */
    assert_false(codec_is_complete(&number));

    const char *text = NULL;
    SCOPED_CODEC huge = decoder_of(&pool, UINT64_MAX, "abc", 3);
    codec_text(&huge, &text);
    assert_null(text);
    assert_false(codec_is_complete(&huge));

    SCOPED_CODEC with_nul = decoder_of(&pool, 4, "a\0c", 3);
    codec_text(&with_nul, &text);
    assert_false(codec_is_complete(&with_nul));

    strings list = {0};
    SCOPED_CODEC endless = decoder_of(&pool, UINT64_MAX, "", 0);
    codec_strings(&endless, &list);
    assert_int_equal(list.count, 0);
    assert_false(codec_is_complete(&endless));

    SCOPED_CODEC null_item = decoder_of(&pool, 1, "\0\0\0\0\0\0\0\0", 8);
    codec_strings(&null_item, &list);
    assert_false(codec_is_complete(&null_item));
}

static void open_stream(int ends[2])
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
}

static void large_records_and_descriptors_cross_a_stream(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    const int64_t deadlines_ms[] = {0, clock_ms(CLOCK_MONOTONIC) + 60000};
    struct record sent = {.path = "/", .length = LIMIT / 4};
    sent.bytes = memset(pool_alloc(&pool, sent.length), 'x', sent.length);
    int ends[2];
    open_stream(ends);
    pid_t sender = fork();
    for (size_t i = 0; sender == 0 && i < COUNT(deadlines_ms); i++) {
        struct codec encoder = {0};
        transfer(&encoder, &sent);
        if (codec_send(&encoder, ends[1], open("/dev/null", O_RDONLY)) < 0)
            _exit(1);
    }
    if (sender == 0)
        _exit(0);
    fd_close(&ends[1]);
    SCOPED_CODEC decoder = {.pool = &pool};
    array_each(deadline_ms, deadlines_ms) {
        SCOPED_FD fd = -1;
        struct record got = {0};
        assert_int_equal(codec_receive_until(&decoder, ends[0], LIMIT, &fd, *deadline_ms), 0);
        transfer(&decoder, &got);
        assert_true(codec_is_complete(&decoder));
        assert_memory_equal(got.bytes, sent.bytes, sent.length);
        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    }
    assert_int_equal(codec_receive(&decoder, ends[0], LIMIT, NULL), -1);
    assert_int_equal(errno, EPIPE);
    assert_int_equal(waitpid(sender, NULL, 0), sender);
    fd_close(&ends[0]);
}

/* The errno of receiving the first SENT bytes of a record that claims SIZE. */
static int failure_of(uint64_t size, size_t sent, bool closes)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_CODEC forged = decoder_of(&pool, size, "abcd", 4);
    SCOPED_CODEC decoder = {.pool = &pool};
    int ends[2];
    open_stream(ends);
    SCOPED_FD ours = ends[0];
    SCOPED_FD theirs = ends[1];
    assert_int_equal(fd_write_all(theirs, forged.bytes.data, sent), 0);
    if (closes)
        fd_close(&theirs);
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + 200;
    assert_int_equal(codec_receive_until(&decoder, ours, LIMIT, NULL, deadline_ms), -1);
    return errno;
}

static void a_peer_that_lies_or_stalls_is_a_failure(void **state)
{
    (void)state;
    assert_int_equal(failure_of(LIMIT + 1, 12, false), EBADMSG);
    assert_int_equal(failure_of(UINT64_MAX, 12, false), EBADMSG);
    assert_int_equal(failure_of(4, 3, false), EBADMSG);
    assert_int_equal(failure_of(5, 12, true), EPIPE);
    assert_int_equal(failure_of(5, 12, false), ETIMEDOUT);
    assert_int_equal(failure_of(5, 0, false), ETIMEDOUT);
}

static void sending_to_nobody_raises_no_signal(void **state)
{
    (void)state;
    SCOPED_CODEC encoder = {0};
    int ends[2];
    open_stream(ends);
    fd_close(&ends[1]);
    (void)codec_u64(&encoder, 1, 1);
    assert_int_equal(codec_send(&encoder, ends[0], -1), -1);
    assert_int_equal(errno, EPIPE);
    assert_int_equal(encoder.bytes.length, 0);
    fd_close(&ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_comes_back_as_it_was),
        cmocka_unit_test(a_record_that_is_short_or_long_is_incomplete),
        cmocka_unit_test(only_a_plain_path_is_accepted),
        cmocka_unit_test(forged_numbers_and_lengths_fail),
        cmocka_unit_test(large_records_and_descriptors_cross_a_stream),
        cmocka_unit_test(a_peer_that_lies_or_stalls_is_a_failure),
        cmocka_unit_test(sending_to_nobody_raises_no_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
