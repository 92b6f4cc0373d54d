/* The event loop: it calls a handler when a descriptor is ready, or when a time has come.
 *
 * The caller owns each watch and timer, and must not move or free one that is in a loop. A handler
 * may change or remove any of them, its own included. */
#pragma once

#include "common/error.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>

/* Set `handle` and `data`, and leave the rest zero. */
struct watch {
    void (*handle)(void *data, uint32_t events);
    void *data;

    bool is_active;
    int fd;
    int registered; /* FD, or a duplicate if another watch has FD; -1 if FD is always ready */
    uint32_t events;
    struct watch *next_ready;
};

/* Likewise. */
struct timer {
    void (*handle)(void *data);
    void *data;

    int64_t due_ns; /* by CLOCK_MONOTONIC; 0 unless it is set */
    struct timer *next;
};

/* {0} is an empty one. */
struct loop {
    bool is_open;
    int epoll;
    struct timer *timers;
    struct watch *always_ready; /* epoll refuses regular files and /dev/null */
    struct loop_batch *batch;   /* the events that are being handled */
    bool has_failed;
    struct error failure;
};

/* Starts to watch FD for EVENTS (EPOLLIN and so on), or changes what WATCH is watching. An FD of -1
 * stops it. Do that before closing the descriptor. A failure is returned by loop_step. */
void loop_watch(struct loop *loop, struct watch *watch, int fd, uint32_t events);
/* The same, but on failure it returns -1 with errno, WATCH is stopped, and the loop goes on. */
int loop_try_watch(struct loop *loop, struct watch *watch, int fd, uint32_t events);
/* Stops WATCH, if it is active, and closes *FD. */
void loop_close_fd(struct loop *loop, struct watch *watch, int *fd);

/* Has TIMER fire once at DUE_NS, in place of any earlier setting. 0 cancels it. */
void loop_set_timer(struct loop *loop, struct timer *timer, int64_t due_ns);

/* Makes loop_step fail from now on. The first failure is kept. */
void loop_fail(struct loop *loop, const struct error *failure);

/* Waits for at most TIMEOUT_MS (-1 for no limit), and handles what is ready. */
int loop_step(struct loop *loop, int timeout_ms, struct error *err);

/* Forgets every watch and timer, and any failure. */
void loop_free(struct loop *loop);

/* These wait outside any loop. The first returns what is ready, or 0 with errno: ETIMEDOUT if the
 * time has passed. The second is ppoll. */
short fd_wait(int fd, short events, int timeout_ms);
int fd_wait_any(struct pollfd *fds, size_t count, int timeout_ms, const sigset_t *mask);
