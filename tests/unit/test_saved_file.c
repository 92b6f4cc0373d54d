/* Each renderer here stands for one that a hostile report has taken over. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/cli/saved_file.h"

static int try_to_get_out(struct invocation *invocation, const void *data, struct rendering *out)
{
    (void)invocation;
    (void)data;
    bool is_confined = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY) < 0 &&
                       socket(AF_UNIX, SOCK_STREAM, 0) < 0 && (!environ || !*environ);
    buf_add(&out->text, is_confined ? "confined" : "free");
    return 0;
}

static int send_text(struct invocation *invocation, const void *data, struct rendering *out)
{
    (void)invocation;
    buf_add(&out->text, data);
    return 0;
}

static int exit_early(struct invocation *invocation, const void *data, struct rendering *out)
{
    (void)invocation;
    (void)data;
    (void)out;
    return (int)syscall(SYS_exit_group, 0);
}

static void assert_gives(renderer *render, const char *data, int result, const char *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct invocation invocation = {.pool = &pool};
    if (!render_can_be_confined(&invocation))
        skip(); /* user-mode emulation has no seccomp */
    SCOPED_RENDERING out = {.input = -1};
    assert_int_equal(render_confined(&invocation, render, data, &out), result);
    assert_string_equal(result == 0 ? buf_text(&out.text) : invocation.error.text, text);
}

static void a_renderer_has_no_files_sockets_or_environment(void **state)
{
    (void)state;
    assert_gives(try_to_get_out, NULL, 0, "confined");
}

static void only_text_and_colours_reach_the_terminal(void **state)
{
    static const char *const hostile[] = {"\033[2J", "\033]52;c;\a", "a\rb", "\302\233", "\033["};
    (void)state;
    assert_gives(send_text, "\033[31m\u25cf\033[0m\n", 0, "\033[31m\u25cf\033[0m\n");
    array_each(text, hostile)
        assert_gives(send_text, *text, -1, "astbox-report sent a malformed reply");
}

static void a_helper_that_does_not_reply_is_an_error(void **state)
{
    (void)state;
    assert_gives(exit_early, NULL, -1, "astbox-report ended with status 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_renderer_has_no_files_sockets_or_environment),
        cmocka_unit_test(only_text_and_colours_reach_the_terminal),
        cmocka_unit_test(a_helper_that_does_not_reply_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
