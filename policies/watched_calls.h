/* The calls on the `watched` lines of policies/syscalls, as compile_filter lists them. */
#pragma once

#include <stddef.h>

struct watched_call {
    int number;
    int code; /* the errno that it fails with */
    const char *name;
    const char *group;
};

/* The last entry's name is NULL. */
extern const struct watched_call watched_calls[];

/* Returns NULL for any other. */
static inline const struct watched_call *watched_call_of(int number)
{
    for (const struct watched_call *call = watched_calls; call->name; call++) {
        if (call->number == number)
            return call;
    }
    return NULL;
}
