#include "tests/unit/unit.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/inotify.h"
#include "common/loop.h"

enum {
    COUNT_ABOVE_THE_SLOTS = 16,
    TIMEOUT_MS = 10 * 1000
};

/* A pipe stands in for an inotify instance, since its other end shows the last close. */
static void each_file_is_closed_in_the_end(void **state)
{
    (void)state;
    int readers[COUNT_ABOVE_THE_SLOTS];
    array_each(reader, readers) {
        int ends[2];
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        *reader = ends[0];
        assert_false(fd_wait(*reader, POLLIN, 0));
        inotify_close(&ends[1]);
        assert_int_equal(ends[1], -1);
    }
    array_each(reader, readers) {
        char byte = 0;
        assert_true(fd_wait(*reader, POLLIN, TIMEOUT_MS));
        assert_int_equal(read(*reader, &byte, 1), 0);
        fd_close(reader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_file_is_closed_in_the_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
