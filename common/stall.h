/* Writing to a pipe, socket or terminal of the caller's, whose reader may have stalled. While the
 * command runs, nothing waits for a reader. Afterwards astbox waits for as long as the reader
 * likes, unless the time limit has passed or it has been told to end: then for two more seconds.
 *
 * Signals and standard streams belong to the whole process, and so does this state. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "common/base.h"

/* As write, but it fails with EAGAIN where that would wait. It does not set O_NONBLOCK, which would
 * affect everyone who shares FD. */
ssize_t stall_try_write(int fd, const void *bytes, size_t length);

/* The time limit ends TIMEOUT_MS from now. 0 means that there is none. */
void stall_set_timeout(uint64_t timeout_ms);
bool stall_is_past_timeout(void);
/* The run has been ended, by the operator or by a failure. */
void stall_note_end(void);
/* For a signal that was read from a signalfd. Those still pending are found by stall_await. */
void stall_note_signal(int signal_number);

/* Waits until one of at most two TARGETS is ready, and returns false if it gives up. SINCE_MS is
 * when the caller began on what it is writing, by CLOCK_MONOTONIC. */
bool stall_await(const struct pollfd *targets, size_t count, int64_t since_ms);
/* As fd_write_all, but it fails with ETIMEDOUT if it gives up. */
int stall_write_all(int fd, const void *bytes, size_t length);
