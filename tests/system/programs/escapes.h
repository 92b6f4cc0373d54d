/* What a helper that has been taken over would try. No socket is ever bound or connected. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Each directory holds a regular file called "file", which an attempt may change or remove. */
struct escape_targets {
    const char *outside;  /* not given to the helper */
    const char *readable; /* given for reading */
    pid_t parent;         /* it must have called escape_allow_tracing */
};

struct escape {
    const char *name;
    /* Returns -1 with errno if it was refused. It may replace the process with one that exits 0. */
    int (*attempt)(const struct escape_targets *targets, int argument);
    int argument;
    enum {
        ESCAPE_ALWAYS_WORKS,   /* without the confinement */
        ESCAPE_NEEDS_LANDLOCK, /* the same, but the filter alone may not stop it */
        ESCAPE_MAY_BE_ABSENT,  /* the kernel may lack it, or keep it for root */
    } kind;
};

/* The last has no name. */
extern const struct escape escapes[];

/* So that Yama does not take the credit for stopping a child that traces this process. */
void escape_allow_tracing(void);

/* For a helper's main: returns 0 if the attempt worked, and otherwise an errno. */
int escape_try(const struct escape *escape, const struct escape_targets *targets);
