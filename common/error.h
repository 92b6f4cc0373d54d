/* Errors travel upward as text, gain context on the way, and are printed once, at the top.
 * A function that takes a struct error returns 0, or -1 after filling it in. */
#pragma once

#include <errno.h>

#include "common/base.h"

enum error_kind {
    ERROR_FAILED, /* the request is sound, but cannot be met here */
    ERROR_INPUT,  /* the request itself is wrong */
};

/* Plain data, so that it can be sent between processes. */
struct error {
    enum error_kind kind;
    int code; /* the errno behind it, or 0 */
    char text[1536];
};

void error_set(struct error *err, enum error_kind kind, int code, const char *format, ...)
    PRINTF(4, 5);
void error_prepend(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_append(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Each of these evaluates to -1, so a failing path is one `return` statement. */
#define fail(err, ...) (error_set(err, ERROR_FAILED, 0, __VA_ARGS__), -1)
#define fail_errno(err, ...) (error_set(err, ERROR_FAILED, errno, __VA_ARGS__), -1)
#define fail_input(err, ...) (error_set(err, ERROR_INPUT, 0, __VA_ARGS__), -1)
#define fail_input_errno(err, ...) (error_set(err, ERROR_INPUT, errno, __VA_ARGS__), -1)
/* Puts "CONTEXT: " before an error that a callee has set. */
#define fail_within(err, ...) (error_prepend(err, __VA_ARGS__), -1)
/* Puts "; ADVICE" after it. */
#define fail_advise(err, ...) (error_append(err, __VA_ARGS__), -1)

/* Writes "astbox: ..." to standard error as one line, with control characters escaped. */
void say(const char *format, ...) PRINTF(1, 2);
/* From now on, in this process but not in its children, `say` gives each line to WRITER instead. */
void say_through(void (*writer)(const char *line, size_t length));
