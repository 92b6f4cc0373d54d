/* astbox-result, the helper of `astbox score` that finds the probe's result in what a wrapper
 * printed or wrote. It runs under CONFINE_DESCRIPTORS, sends one reply, and exits. */
#pragma once

#include "common/buf.h"
#include "probe/probe.h"

enum {
    MAX_WRAPPER_OUTPUT_BYTES = 16 << 20
};

struct result_request {
    const char *token;  /* which marks the probe's lines */
    struct buf *output; /* the wrapper's standard output */
    int file;           /* read only if OUTPUT has none of the lines; or -1 */
};

enum result_state {
    PROBE_RESULT_ABSENT,
    PROBE_RESULT_MALFORMED, /* `problem` says how */
    PROBE_RESULT_COMPLETE,
};

/* One message. The receiver trusts no field. */
struct result_reply {
    uint8_t state;
    char problem[256];
    struct findings findings;
};

/* For helper_start. DATA is a struct result_request. */
int result_reader_main(void *data, int channel);
