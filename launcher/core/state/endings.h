/* How a detachable run ended while no terminal was there to be told. It is kept until `astbox
 * attach` has shown it. */
#pragma once

#include "launcher/core/state/lookup.h"

enum {
    MAX_ENDINGS = 32 /* beyond this, the oldest go */
};

struct ending {
    int exit_code;
    const char *output;   /* the command's last, filtered */
    const char *messages; /* astbox's own */
};

/* There is nobody to tell of a failure. */
void ending_store(const char *state, const struct run_label *label, const struct ending *ending);
int ending_read(struct pool *pool, const struct found_run *run, struct ending *ending,
                struct error *err);
/* Does nothing if there is none. */
void ending_remove(const char *state, const char *id);
