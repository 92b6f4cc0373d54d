/* The lines of a record. They are read in bounded memory, as the file may be untrusted. It may
 * still be growing. */
#pragma once

#include <jansson.h>

#include "common/buf.h"

enum {
    RECORD_SCHEMA = 1,
    RECORD_MAX_LINE_BYTES = 8 * 1024 * 1024,
};

struct reader {
    int fd; /* borrowed */
    struct buf held;
    size_t used;
};

struct line {
    const char *bytes; /* with the newline; they last until the next call */
    size_t length;
};

/* Returns 1 with a line, 0 if there is no whole one yet, or -1 with errno: EFBIG if it is too long.
 */
int reader_next(struct reader *reader, struct line *line);
/* After reader_next gave 0: whether a part of a line is left. */
bool reader_has_rest(const struct reader *reader);
void reader_free(struct reader *reader);

/* The object on LINE, or NULL. */
json_t *line_parse(struct line line);
/* Appends ENTRY as one line of ASCII, which no terminal would act on. */
void line_format(struct buf *out, const json_t *entry);

/* Whether a supervisor still holds the record that is open as FD. */
bool record_is_being_written(int fd);
