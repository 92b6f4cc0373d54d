/* What a terminal filter that has been taken over can get from the process that started it. */
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/tty/filter_client.h"
#include "tests/unit/unit.h"

struct fixture {
    struct loop loop;
    struct stream_owner owner;
    struct filter_client filter;
    int helper; /* the test plays its part */
    struct buf shown;
};

static void open_fixture(struct fixture *fixture)
{
    int ends[2];
    assert_int_equal(channel_open(ends), 0);
    *fixture = (struct fixture){
        .owner.loop = &fixture->loop,
        .filter = {&fixture->owner, .helper.channel = ends[0]},
        .helper = ends[1],
    };
    filter_client_send(&fixture->filter, "x", 1);
}

static void close_fixture(struct fixture *fixture)
{
    fd_close(&fixture->filter.helper.channel);
    fd_close(&fixture->helper);
    buf_free(&fixture->shown);
}

/* Sends a message of SIZE bytes that starts with REPLY, and returns whether it was accepted. */
static bool is_accepted(struct fixture *fixture, struct filter_reply reply, size_t size)
{
    static char message[sizeof reply + FILTER_REPLY_BYTES + 1];
    memcpy(message, &reply, sizeof reply);
    assert_int_equal(write(fixture->helper, message, size), size);
    buf_resize(&fixture->shown, 0);
    bool accepted = filter_client_receive(&fixture->filter, &fixture->shown);
    assert_int_equal(fixture->shown.length, accepted ? size - sizeof reply : 0);
    assert_int_equal(fixture->loop.has_failed, !accepted);
    return accepted;
}

static void test_a_malformed_reply_fails_the_loop(void **state)
{
    (void)state;
    const size_t header = sizeof(struct filter_reply);
    const struct {
        struct filter_reply reply;
        size_t size;
    } cases[] = {
        {{.is_last = true}, header - 1},
        {{.is_last = true}, header + FILTER_REPLY_BYTES + 1},
        {{.is_last = false}, header + 1},
        {{.is_last = true, .screen.keyboards = SCREEN_MAX_KEYBOARDS + 1}, header},
    };
    array_each(malformed, cases) {
        SCOPED(close_fixture) struct fixture fixture;
        open_fixture(&fixture);
        assert_false(is_accepted(&fixture, malformed->reply, malformed->size));
    }
}

static void test_a_reply_needs_a_request(void **state)
{
    (void)state;
    SCOPED(close_fixture) struct fixture fixture;
    open_fixture(&fixture);
    struct filter_reply last = {.is_last = true};
    assert_true(is_accepted(&fixture, last, sizeof last + 1));
    assert_false(is_accepted(&fixture, last, sizeof last + 1));
}

static void test_an_answer_cannot_go_on_for_ever(void **state)
{
    (void)state;
    SCOPED(close_fixture) struct fixture fixture;
    open_fixture(&fixture);
    struct filter_reply more = {.is_last = false};
    for (int i = 0; i < FILTER_MAX_ANSWER_BYTES / FILTER_REPLY_BYTES; i++)
        assert_true(is_accepted(&fixture, more, sizeof more + FILTER_REPLY_BYTES));
    assert_false(is_accepted(&fixture, more, sizeof more + FILTER_REPLY_BYTES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_malformed_reply_fails_the_loop),
        cmocka_unit_test(test_a_reply_needs_a_request),
        cmocka_unit_test(test_an_answer_cannot_go_on_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
