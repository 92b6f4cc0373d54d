#include "common/buf.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/pool.h"

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->data && extra < buf->capacity - buf->length)
        return buf->data + buf->length;
    if (extra > SIZE_MAX / 4 || buf->length > SIZE_MAX / 4)
        out_of_memory();

    size_t length = buf->length;
    size_t capacity = 2 * length + extra + 128;
    char *data = malloc(capacity);
    if (!data)
        out_of_memory();
    memcpy(data, buf_text(buf), length);
    data[length] = '\0';
    buf_free(buf);
    *buf = (struct buf){.data = data, .length = length, .capacity = capacity};
    return data + length;
}

void buf_resize(struct buf *buf, size_t length)
{
    if (!buf->data)
        return;
    buf->length = length;
    buf->data[length] = '\0';
}

void buf_add_n(struct buf *buf, const void *bytes, size_t length)
{
    memcpy(buf_reserve(buf, length), bytes, length);
    buf_resize(buf, buf->length + length);
}

void buf_add(struct buf *buf, const char *text)
{
    buf_add_n(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char character)
{
    buf_add_n(buf, &character, 1);
}

void buf_vformat(struct buf *buf, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = buf_reserve(buf, 0);
    size_t room = buf->capacity - buf->length;
    int length = vsnprintf(end, room, format, arguments);
    if (length >= 0 && (size_t)length >= room)
        length = vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, format, again);
    va_end(again);
    if (length < 0)
        out_of_memory();
    buf_resize(buf, buf->length + (size_t)length);
}

void buf_format(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(buf, format, arguments);
    va_end(arguments);
}

void buf_free(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->capacity);
    free(buf->data);
    *buf = (struct buf){0};
}
