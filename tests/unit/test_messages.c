/* A message never holds up the supervisor, and is never lost. */
#include <fcntl.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "launcher/cli/messages.h"
#include "tests/unit/unit.h"

static void test_a_pipe_with_too_little_room(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    SCOPED_FD reader = ends[0];
    SCOPED_FD writer = ends[1];
    int room = fcntl(writer, F_SETPIPE_SZ, 1);
    assert_true(room > 0);

    SCOPED_FD errors = dup(STDERR_FILENO);
    assert_int_equal(dup2(writer, STDERR_FILENO), STDERR_FILENO);

    SCOPED(loop_free) struct loop loop = {0};
    messages_queue(&loop);
    SCOPED(buf_free) struct buf expected = {0};
    while (expected.length <= 3 * (size_t)room) {
        say("tripwire \033[2J");
        buf_add(&expected, "astbox: tripwire \\x1b[2J\n");
    }

    /* The loop writes more each time that the reader has made room. */
    SCOPED(buf_free) struct buf heard = {0};
    while (heard.length + (size_t)room < expected.length) {
        assert_int_equal(loop_step(&loop, 0, &(struct error){0}), 0);
        assert_int_equal(fd_wait(reader, POLLIN, 0), POLLIN);
        ssize_t length = read(reader, buf_reserve(&heard, (size_t)room), (size_t)room);
        assert_true(length > 0);
        buf_resize(&heard, heard.length + (size_t)length);
    }
    messages_finish();
    assert_int_equal(dup2(errors, STDERR_FILENO), STDERR_FILENO);
    fd_close(&writer);
    assert_int_equal(fd_read_all(reader, expected.length, &heard), 0);
    assert_string_equal(heard.data, expected.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_pipe_with_too_little_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
