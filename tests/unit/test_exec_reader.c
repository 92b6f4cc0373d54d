/* The supervisor against an astbox-exec that has been taken over. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "launcher/backend/calls/exec_reader.h"
#include "tests/unit/unit.h"

int __wrap_exec_reader_main(void *data, int channel);
bool __wrap_caller_is_waiting(const struct caller *caller);

static struct exec_reply forged;
static size_t forged_size;

/* It fills the buffer with no NUL, and sends the forged reply for every message. */
int __wrap_exec_reader_main(void *data, int channel)
{
    const struct exec_reader_input *input = data;
    memset(input->buffers, 'x', sizeof *input->buffers);
    if (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0)
        return 1;
    while (recv(channel, &(char){0}, 1, 0) > 0 && forged_size > 0)
        (void)channel_send(channel, &forged, forged_size);
    return 2;
}

bool __wrap_caller_is_waiting(const struct caller *caller)
{
    (void)caller;
    return true;
}

static int ask(struct pool *pool, struct event *event, struct error *err)
{
    struct spec spec = {0};
    list_add(pool, spec.command_patterns, (strings){0});
    SCOPED(exec_reader_stop) struct exec_reader reader = {0};
    assert_int_equal(exec_reader_start(&reader, &spec, err), 0);
    struct seccomp_notif call = {.pid = (uint32_t)getpid()};
    struct caller caller;
    caller_init(&caller, -1, &call);
    *event = (struct event){EVENT_EXEC, .subject = "/bin/true"};
    int result = exec_reader_read(&reader, pool, &caller, 0, event, err);
    if (result < 0) /* every later exec is refused */
        assert_int_equal(exec_reader_read(&reader, pool, &caller, 0, event, err), EPERM);
    return result;
}

static void a_malformed_reply_is_a_failure(void **state)
{
    skip_without_seccomp();
    (void)state;
    static const struct {
        struct exec_reply reply;
        size_t size;
        const char *says;
    } cases[] = {
        {{EXEC_DONE, .length = MAX_ARGUMENT_BYTES + 2}, sizeof forged, "no valid answer"},
        {{EXEC_DONE, .pattern = 2}, sizeof forged, "no valid answer"},
        {{EXEC_DONE, .code = -1}, sizeof forged, "no valid answer"},
        {{.kind = EXEC_DONE + 1}, sizeof forged, "no valid answer"},
        {{.kind = EXEC_WANTS_WINDOW}, sizeof forged, "no valid answer"},
        {{.kind = EXEC_DONE}, sizeof forged - 1, "no valid answer"},
        {{.kind = EXEC_DONE}, 0, "astbox-exec ended with status 2"},
    };
    SCOPED(pool_free) struct pool pool = {0};
    array_each(row, cases) {
        struct event event;
        struct error err;
        forged = row->reply;
        forged_size = row->size;
        assert_int_equal(ask(&pool, &event, &err), -1);
        assert_contains(err.text, row->says);
    }
}

static void an_argument_with_no_end_is_given_one(void **state)
{
    skip_without_seccomp();
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    struct event event;
    struct error err;
    forged = (struct exec_reply){EXEC_DONE, .length = MAX_ARGUMENT_BYTES + 1, .pattern = 1};
    forged_size = sizeof forged;
    assert_int_equal(ask(&pool, &event, &err), 0);
    assert_int_equal(strlen(event.arguments[0]), forged.length);
    assert_null(event.arguments[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_malformed_reply_is_a_failure),
        cmocka_unit_test(an_argument_with_no_end_is_given_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
