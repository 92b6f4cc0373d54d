#include "launcher/modules/audit/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/pool.h"

enum {
    READ_BYTES = 65536
};

static ssize_t read_more(struct reader *reader)
{
    struct buf *held = &reader->held;
    if (reader->used > 0) {
        memmove(held->data, held->data + reader->used, held->length - reader->used);
        buf_resize(held, held->length - reader->used);
        reader->used = 0;
    }
    if (held->length > RECORD_MAX_LINE_BYTES) {
        errno = EFBIG;
        return -1;
    }
    ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, buf_reserve(held, READ_BYTES), READ_BYTES));
    if (got > 0)
        buf_resize(held, held->length + (size_t)got);
    return got;
}

int reader_next(struct reader *reader, struct line *line)
{
    for (size_t searched = 0;;) {
        const char *start = buf_text(&reader->held) + reader->used;
        size_t left = reader->held.length - reader->used;
        const char *end = memchr(start + searched, '\n', left - searched);
        if (end) {
            *line = (struct line){start, (size_t)(end - start) + 1};
            reader->used += line->length;
            return 1;
        }
        searched = left;
        ssize_t got = read_more(reader);
        if (got <= 0)
            return (int)got;
    }
}

bool reader_has_rest(const struct reader *reader)
{
    return reader->held.length > reader->used;
}

void reader_free(struct reader *reader)
{
    buf_free(&reader->held);
}

json_t *line_parse(struct line line)
{
    json_t *value = json_loadb(line.bytes, line.length, JSON_REJECT_DUPLICATES, NULL);
    if (json_is_object(value))
        return value;
    json_decref(value);
    return NULL;
}

void line_format(struct buf *out, const json_t *entry)
{
    char *text = json_dumps(entry, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        out_of_memory();
    /* The one control character that JSON leaves as it is. */
    for (const char *rest = text; *rest;) {
        size_t length = strcspn(rest, "\x7f");
        buf_add_n(out, rest, length);
        buf_add(out, rest[length] ? "\\u007F" : "");
        rest += length + (rest[length] != '\0');
    }
    buf_add_char(out, '\n');
    free(text);
}

bool record_is_being_written(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    (void)flock(fd, LOCK_UN);
    return false;
}
