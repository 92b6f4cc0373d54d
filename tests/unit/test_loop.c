#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/loop.h"
#include "tests/unit/unit.h"

enum {
    LONG_MS = 60000 /* a wait that should never run its course */
};

struct party {
    struct loop *loop;
    struct watch watch;
    struct timer timer;
    int calls;
    uint32_t events;
    int turn; /* in which it was last called */
    void (*also)(struct party *self);
    struct party *other;
};

struct rig {
    struct loop loop;
    struct party first;
    struct party second;
    int full[2];  /* a pipe with a byte in it */
    int empty[2]; /* and one with none */
};

static void on_timer(void *data)
{
    struct party *party = data;
    party->calls++;
    party->turn = party->calls + party->other->calls;
    if (party->also)
        party->also(party);
}

static void on_ready(void *data, uint32_t events)
{
    ((struct party *)data)->events = events;
    on_timer(data);
}

static void make_party(struct party *party, struct loop *loop, struct party *other)
{
    *party = (struct party){
        loop, {.handle = on_ready, party}, {.handle = on_timer, party}, .other = other};
}

static int set_up(void **state)
{
    struct rig *rig = *state = test_calloc(1, sizeof *rig);
    make_party(&rig->first, &rig->loop, &rig->second);
    make_party(&rig->second, &rig->loop, &rig->first);
    return pipe(rig->full) < 0 || pipe(rig->empty) < 0 || write(rig->full[1], "x", 1) != 1;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    loop_watch(&rig->loop, &rig->first.watch, -1, 0);
    loop_watch(&rig->loop, &rig->second.watch, -1, 0);
    loop_free(&rig->loop);
    for (int end = 0; end < 2; end++) {
        fd_close(&rig->full[end]);
        fd_close(&rig->empty[end]);
    }
    test_free(rig);
    return 0;
}

static void step(struct rig *rig, int timeout_ms)
{
    assert_int_equal(loop_step(&rig->loop, timeout_ms, &(struct error){0}), 0);
}

static void watch_both(struct rig *rig, int fd)
{
    loop_watch(&rig->loop, &rig->first.watch, fd, EPOLLIN);
    loop_watch(&rig->loop, &rig->second.watch, fd, EPOLLIN);
}

static void only_what_is_ready_and_wanted_is_handled(void **state)
{
    struct rig *rig = *state;
    loop_watch(&rig->loop, &rig->first.watch, rig->full[0], EPOLLIN);
    loop_watch(&rig->loop, &rig->second.watch, rig->empty[0], EPOLLIN);
    step(rig, LONG_MS);
    step(rig, LONG_MS);
    assert_int_equal(rig->first.calls, 2);
    assert_int_equal(rig->first.events, EPOLLIN);
    assert_int_equal(rig->second.calls, 0);

    loop_watch(&rig->loop, &rig->first.watch, rig->full[0], 0);
    fd_close(&rig->empty[1]);
    step(rig, LONG_MS);
    assert_int_equal(rig->first.calls, 2);
    assert_int_equal(rig->second.events, EPOLLHUP);

    loop_close_fd(&rig->loop, &rig->second.watch, &rig->empty[0]);
    loop_watch(&rig->loop, &rig->first.watch, rig->full[1], EPOLLOUT);
    step(rig, LONG_MS);
    assert_int_equal(rig->first.events, EPOLLOUT);
    assert_int_equal(rig->second.calls, 1);
    assert_int_equal(rig->empty[0], -1);
}

static void two_watches_can_share_a_descriptor(void **state)
{
    struct rig *rig = *state;
    watch_both(rig, rig->full[0]);
    step(rig, LONG_MS);
    loop_watch(&rig->loop, &rig->first.watch, -1, 0);
    step(rig, LONG_MS);
    assert_int_equal(rig->first.calls, 1);
    assert_int_equal(rig->second.calls, 2);
}

static void what_epoll_refuses_is_always_ready(void **state)
{
    struct rig *rig = *state;
    SCOPED_FD null = open("/dev/null", O_RDONLY);
    watch_both(rig, null);
    step(rig, LONG_MS);
    loop_watch(&rig->loop, &rig->first.watch, -1, 0);
    step(rig, LONG_MS);
    loop_watch(&rig->loop, &rig->second.watch, null, 0);
    step(rig, 0);
    assert_int_equal(rig->first.calls, 1);
    assert_int_equal(rig->second.calls, 2);
}

static void remove_other(struct party *self)
{
    loop_watch(self->loop, &self->other->watch, -1, 0);
}

static void narrow_other(struct party *self)
{
    loop_watch(self->loop, &self->other->watch, self->other->watch.fd, 0);
}

static void fail_loop(struct party *self)
{
    loop_fail(self->loop, &(struct error){.text = "first"});
    loop_fail(self->loop, &(struct error){.text = "second"});
}

/* Both are ready, and whichever comes first does ALSO. Returns how many were called. */
static int calls_when_both_do(struct rig *rig, void (*also)(struct party *self))
{
    rig->first.also = rig->second.also = also;
    rig->first.calls = rig->second.calls = 0;
    watch_both(rig, rig->full[0]);
    (void)loop_step(&rig->loop, LONG_MS, &(struct error){0});
    return rig->first.calls + rig->second.calls;
}

static void a_handler_can_cancel_an_event_that_is_due(void **state)
{
    assert_int_equal(calls_when_both_do(*state, NULL), 2);
    assert_int_equal(calls_when_both_do(*state, remove_other), 1);
    assert_int_equal(calls_when_both_do(*state, narrow_other), 1);
}

static void remove_self(struct party *self)
{
    loop_watch(self->loop, &self->watch, -1, 0);
}

static void step_within(struct party *self)
{
    remove_self(self);
    self->other->also = remove_self;
    assert_int_equal(loop_step(self->loop, 0, &(struct error){0}), 0);
}

static void a_watch_removed_in_an_inner_step_is_dropped_from_the_outer(void **state)
{
    assert_int_equal(calls_when_both_do(*state, step_within), 2);
}

static void a_failure_stops_the_loop_and_the_first_is_kept(void **state)
{
    struct rig *rig = *state;
    struct error err;
    assert_int_equal(calls_when_both_do(rig, fail_loop), 1);
    assert_int_equal(loop_step(&rig->loop, LONG_MS, &err), -1);
    assert_string_equal(err.text, "first");
    assert_int_equal(rig->first.calls + rig->second.calls, 1);
}

static void a_bad_descriptor_fails_the_next_step(void **state)
{
    struct rig *rig = *state;
    struct error err;
    errno = ENOENT;
    loop_watch(&rig->loop, &rig->first.watch, 1 << 29, EPOLLIN);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(loop_step(&rig->loop, LONG_MS, &err), -1);
    assert_int_equal(err.code, EBADF);
}

static void timers_fire_once_in_order_and_never_early(void **state)
{
    struct rig *rig = *state;
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    loop_set_timer(&rig->loop, &rig->first.timer, start_ns + NS_PER_MS);
    loop_set_timer(&rig->loop, &rig->second.timer, start_ns + 10 * NS_PER_MS);
    loop_set_timer(&rig->loop, &rig->first.timer, start_ns + 20 * NS_PER_MS);
    while (rig->first.calls == 0)
        step(rig, -1);
    assert_true(clock_ns(CLOCK_MONOTONIC) >= start_ns + 20 * NS_PER_MS);
    step(rig, 0);
    assert_int_equal(rig->second.turn, 1);
    assert_int_equal(rig->first.turn, 2);
    assert_int_equal(rig->first.timer.due_ns, 0);
}

static void cancel_other_and_set_again(struct party *self)
{
    loop_set_timer(self->loop, &self->other->timer, 0);
    loop_set_timer(self->loop, &self->timer, clock_ns(CLOCK_MONOTONIC));
}

static void a_timer_that_sets_itself_again_waits_for_the_next_step(void **state)
{
    struct rig *rig = *state;
    rig->first.also = cancel_other_and_set_again;
    loop_set_timer(&rig->loop, &rig->first.timer, 1);
    loop_set_timer(&rig->loop, &rig->second.timer, 2);
    step(rig, LONG_MS);
    assert_int_equal(rig->first.calls, 1);
    assert_int_equal(rig->second.calls, 0);
}

static void a_single_wait_tells_what_is_ready_or_that_time_ran_out(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(fd_wait(rig->full[0], POLLIN, LONG_MS), POLLIN);
    assert_int_equal(fd_wait(rig->empty[0], POLLIN, 1), 0);
    assert_int_equal(errno, ETIMEDOUT);
    struct pollfd both[] = {{rig->empty[0], POLLIN, 0}, {rig->full[0], POLLIN, 0}};
    assert_int_equal(fd_wait_any(both, 1, 1, NULL), 0);
    assert_int_equal(fd_wait_any(both, 2, -1, NULL), 1);
    assert_int_equal(both[1].revents, POLLIN);
}

#define rigged(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        rigged(only_what_is_ready_and_wanted_is_handled),
        rigged(two_watches_can_share_a_descriptor),
        rigged(what_epoll_refuses_is_always_ready),
        rigged(a_handler_can_cancel_an_event_that_is_due),
        rigged(a_watch_removed_in_an_inner_step_is_dropped_from_the_outer),
        rigged(a_failure_stops_the_loop_and_the_first_is_kept),
        rigged(a_bad_descriptor_fails_the_next_step),
        rigged(timers_fire_once_in_order_and_never_early),
        rigged(a_timer_that_sets_itself_again_waits_for_the_next_step),
        rigged(a_single_wait_tells_what_is_ready_or_that_time_ran_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
