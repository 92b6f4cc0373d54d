#include "common/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"

/* A handler may step the loop itself, so there can be several. */
struct loop_batch {
    struct epoll_event events[64];
    int count;
    struct loop_batch *outer;
};

void loop_fail(struct loop *loop, const struct error *failure)
{
    if (!loop->has_failed)
        loop->failure = *failure;
    loop->has_failed = true;
}

static void fail_loop(struct loop *loop)
{
    struct error err;
    error_set(&err, ERROR_FAILED, errno, "cannot wait for events");
    loop_fail(loop, &err);
}

static bool open_loop(struct loop *loop)
{
    if (!loop->is_open && (loop->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
        fail_loop(loop);
    loop->is_open = loop->epoll >= 0;
    return loop->is_open;
}

static void remove_watch(struct loop *loop, struct watch *watch)
{
    watch->is_active = false;
    if (watch->registered >= 0 && loop->is_open)
        (void)epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->registered, NULL);
    if (watch->registered != watch->fd)
        fd_close(&watch->registered);
    for (struct watch **link = &loop->always_ready; *link; link = &(*link)->next_ready) {
        if (*link == watch) {
            *link = watch->next_ready;
            break;
        }
    }
    for (struct loop_batch *batch = loop->batch; batch; batch = batch->outer) {
        for (int i = 0; i < batch->count; i++) {
            if (batch->events[i].data.ptr == watch)
                batch->events[i].data.ptr = NULL;
        }
    }
}

static int add_watch(struct loop *loop, struct watch *watch, struct epoll_event *event)
{
    watch->registered = watch->fd;
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, event) == 0)
        return 0;
    if (errno == EPERM) {
        watch->registered = -1;
        watch->next_ready = loop->always_ready;
        loop->always_ready = watch;
        return 0;
    }
    if (errno != EEXIST || (watch->registered = fcntl(watch->fd, F_DUPFD_CLOEXEC, 3)) < 0)
        return -1;
    return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->registered, event);
}

static int set_watch(struct loop *loop, struct watch *watch, int fd, uint32_t events)
{
    struct epoll_event event = {events, {.ptr = watch}};
    if (watch->is_active && watch->fd != fd)
        remove_watch(loop, watch);
    int result = 0;
    if (watch->is_active && watch->events != events && watch->registered >= 0) {
        result = epoll_ctl(loop->epoll, EPOLL_CTL_MOD, watch->registered, &event);
    } else if (!watch->is_active && fd >= 0 && open_loop(loop)) {
        watch->is_active = true;
        watch->fd = fd;
        result = add_watch(loop, watch, &event);
    }
    watch->events = events;
    return result;
}

void loop_watch(struct loop *loop, struct watch *watch, int fd, uint32_t events)
{
    int code = errno;
    if (set_watch(loop, watch, fd, events) < 0)
        fail_loop(loop);
    errno = code;
}

int loop_try_watch(struct loop *loop, struct watch *watch, int fd, uint32_t events)
{
    if (set_watch(loop, watch, fd, events) == 0)
        return 0;
    loop_watch(loop, watch, -1, 0);
    return -1;
}

void loop_close_fd(struct loop *loop, struct watch *watch, int *fd)
{
    loop_watch(loop, watch, -1, 0);
    fd_close(fd);
}

/* The list is sorted by time. */
void loop_set_timer(struct loop *loop, struct timer *timer, int64_t due_ns)
{
    struct timer **link = &loop->timers;
    while (timer->due_ns && *link && *link != timer)
        link = &(*link)->next;
    if (timer->due_ns && *link)
        *link = timer->next;
    timer->due_ns = due_ns;
    if (!due_ns)
        return;
    for (link = &loop->timers; *link && (*link)->due_ns <= due_ns;)
        link = &(*link)->next;
    timer->next = *link;
    *link = timer;
}

static int limit_timeout(const struct loop *loop, int timeout_ms)
{
    if (!loop->timers)
        return timeout_ms;
    int64_t left = (loop->timers->due_ns - clock_ns(CLOCK_MONOTONIC) + NS_PER_MS - 1) / NS_PER_MS;
    left = left < 0 ? 0 : left > INT_MAX ? INT_MAX : left;
    return timeout_ms >= 0 && timeout_ms < left ? timeout_ms : (int)left;
}

static void gather(struct loop *loop, struct loop_batch *batch, int timeout_ms)
{
    const int room = COUNT(batch->events);
    for (struct watch *watch = loop->always_ready; watch && batch->count < room / 2;
         watch = watch->next_ready) {
        uint32_t ready = watch->events & (EPOLLIN | EPOLLOUT);
        if (ready)
            batch->events[batch->count++] = (struct epoll_event){ready, {.ptr = watch}};
    }
    int count = epoll_wait(loop->epoll, batch->events + batch->count, room - batch->count,
                           batch->count > 0 ? 0 : limit_timeout(loop, timeout_ms));
    if (count >= 0)
        batch->count += count;
    else if (errno != EINTR)
        fail_loop(loop);
}

/* Only those that were due at the start, or one that keeps setting itself would never let go. */
static void fire_timers(struct loop *loop)
{
    int64_t now_ns = loop->timers ? clock_ns(CLOCK_MONOTONIC) : 0;
    while (loop->timers && loop->timers->due_ns < now_ns && !loop->has_failed) {
        struct timer *timer = loop->timers;
        loop_set_timer(loop, timer, 0);
        timer->handle(timer->data);
    }
}

int loop_step(struct loop *loop, int timeout_ms, struct error *err)
{
    struct loop_batch batch = {.outer = loop->batch};
    if (!loop->has_failed && open_loop(loop))
        gather(loop, &batch, timeout_ms);
    loop->batch = &batch;
    for (int i = 0; i < batch.count && !loop->has_failed; i++) {
        struct watch *watch = batch.events[i].data.ptr;
        /* An earlier handler may have narrowed it. */
        uint32_t ready = watch ? batch.events[i].events & (watch->events | EPOLLERR | EPOLLHUP) : 0;
        if (ready)
            watch->handle(watch->data, ready);
    }
    loop->batch = batch.outer;
    fire_timers(loop);
    if (!loop->has_failed)
        return 0;
    *err = loop->failure;
    return -1;
}

void loop_free(struct loop *loop)
{
    if (loop->is_open)
        close(loop->epoll);
    *loop = (struct loop){0};
}

int fd_wait_any(struct pollfd *fds, size_t count, int timeout_ms, const sigset_t *mask)
{
    struct timespec limit = {timeout_ms / 1000, timeout_ms % 1000 * NS_PER_MS};
    return ppoll(fds, count, timeout_ms < 0 ? NULL : &limit, mask);
}

short fd_wait(int fd, short events, int timeout_ms)
{
    struct pollfd wanted = {fd, events, 0};
    if (TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ms)) == 0)
        errno = ETIMEDOUT;
    return wanted.revents;
}
