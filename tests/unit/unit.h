/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>

#include <cmocka.h>
#undef fail /* common/error.h has its own */

#include "common/error.h"
#include "common/pool.h"

enum {
    PROPERTY_ROUNDS = 20000
};

/* User-mode emulation, which runs a cross-compiled build, has no seccomp and so no helpers. */
static inline void skip_without_seccomp(void)
{
    if (prctl(PR_GET_SECCOMP) >= 0)
        return;
    print_message("this emulator has no seccomp\n");
    skip();
}

/* SplitMix64, so that a seed gives the same cases on every machine. */
static inline unsigned random_below(uint64_t *seed, unsigned bound)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (unsigned)((mixed ^ mixed >> 31) % bound);
}

#define random_of(seed, array) (array)[random_below(seed, COUNT(array))]

#define assert_contains(text, part)                                  \
    do {                                                             \
        if (!strstr(text, part))                                     \
            assert_string_equal(text, part); /* to show them both */ \
    } while (0)
