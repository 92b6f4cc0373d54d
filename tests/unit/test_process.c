#include "tests/unit/unit.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/process.h"

enum {
    LIFETIME_SECONDS = 60
};

static pid_t start_sleeper(void)
{
    pid_t child = fork();
    if (child == 0) {
        sleep(LIFETIME_SECONDS);
        _exit(0);
    }
    return child;
}

static int report_a_child(void *stays, int channel)
{
    pid_t child = start_sleeper();
    if (channel_send(channel, &child, sizeof child) < 0)
        return 1;
    if (stays)
        sleep(LIFETIME_SECONDS);
    return 0;
}

static pid_t start_helper_with_child(struct helper *helper, bool stays)
{
    const struct helper_request request = {"test", CONFINE_NONE, .main = report_a_child,
                                           .data = stays ? helper : NULL};
    pid_t child = 0;
    assert_int_equal(helper_start(&request, helper, &(struct error){0}), 0);
    assert_int_equal(channel_receive(helper->channel, &child, sizeof child), 0);
    return child;
}

static void orphans_are_killed_and_helpers_are_spared(void **state)
{
    (void)state;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 && errno == EINVAL)
        skip(); /* user-mode emulation has no subreapers */
    struct helper running;
    struct helper ended;
    pid_t helpers_child = start_helper_with_child(&running, true);
    pid_t orphan = start_helper_with_child(&ended, false);
    assert_int_equal(helper_wait(&ended), 0);
    assert_true(process_is_own(orphan) && process_is_own(helpers_child));

    descendants_kill(helper_is_running);
    assert_int_equal(kill(orphan, 0), -1);
    assert_false(helper_ends_within(&running, 0));
    SCOPED_FD spared = process_open(helpers_child);
    assert_true(process_descends_from(spared, running.pid));
    assert_int_not_equal(process_state(spared), 'Z');

    assert_true(WIFSIGNALED(helper_kill(&running)));
    descendants_kill(NULL);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void only_the_caller_and_its_descendants_are_its_own(void **state)
{
    (void)state;
    assert_true(process_is_own(getpid()));
    assert_false(process_is_own(getppid()));
    assert_false(process_is_own(0)); /* as cgroup.procs lists one of another pid namespace */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orphans_are_killed_and_helpers_are_spared),
        cmocka_unit_test(only_the_caller_and_its_descendants_are_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
