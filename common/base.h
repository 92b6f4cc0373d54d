/* The few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define array_each(item, array) \
    for (typeof(*(array)) *item = (array); (item) < (array) + COUNT(array); (item)++)

/* Runs FUNCTION on the variable's address when it leaves scope. */
#define SCOPED(function) __attribute__((cleanup(function)))
#define PRINTF(format_index, first_argument) \
    __attribute__((format(printf, format_index, first_argument)))

/* The exit statuses that are not the command's own. */
enum {
    EXIT_OUT_OF_TIME = 124,
    EXIT_REFUSED = 125, /* astbox refused or failed, and the command never ran */
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    EXIT_KILLED = 137,
};

enum {
    /* So much of one exec's arguments is read and recorded. Each counts with its NUL and its
     * pointer, as the kernel counts. */
    MAX_ARGUMENT_BYTES = 256 * 1024
};

static inline bool streq(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && streq(text + length - strlen(suffix), suffix);
}
