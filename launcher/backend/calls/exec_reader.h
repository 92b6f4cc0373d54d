/* The supervisor's side of astbox-exec (programs/calls), whose replies are not trusted. */
#pragma once

#include "common/helper.h"
#include "launcher/backend/calls/caller.h"
#include "launcher/core/event.h"
#include "launcher/core/spec.h"

/* {0} is one that has not been started. */
struct exec_reader {
    struct helper helper;
    struct exec_buffers *buffers;
    size_t pattern_count;
};

int exec_reader_start(struct exec_reader *reader, const struct spec *spec, struct error *err);

/* Fills in the arguments of EVENT, whose subject is the program, from the caller's ARGV, and the
 * pattern that they match. Returns 0, an errno if they cannot be read, or -1 if the helper has
 * failed; it has then been stopped. */
int exec_reader_read(struct exec_reader *reader, struct pool *pool, struct caller *caller,
                     uint64_t argv, struct event *event, struct error *err);

void exec_reader_stop(struct exec_reader *reader);
