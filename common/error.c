#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/fd.h"
#include "common/text.h"

static void append(struct error *err, const char *text)
{
    size_t used = strlen(err->text);
    size_t length = strnlen(text, sizeof err->text - 1 - used);
    memcpy(err->text + used, text, length);
    err->text[used + length] = '\0';
}

void error_set(struct error *err, enum error_kind kind, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    err->kind = kind;
    err->code = code;
    if (code != 0) {
        append(err, ": ");
        append(err, strerror(code));
    }
}

void error_prepend(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    append(err, ": ");
    append(err, cause.text);
}

void error_append(struct error *err, const char *format, ...)
{
    char advice[sizeof err->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(advice, sizeof advice, format, arguments);
    va_end(arguments);
    append(err, "; ");
    append(err, advice);
}

static void (*line_writer)(const char *line, size_t length);
static pid_t line_writer_process; /* a forked child has a copy of the writer, and must not use it */

void say_through(void (*writer)(const char *line, size_t length))
{
    line_writer = writer;
    line_writer_process = getpid();
}

void say(const char *format, ...)
{
    SCOPED(buf_free) struct buf raw = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&raw, format, arguments);
    va_end(arguments);

    SCOPED(buf_free) struct buf line = {0};
    buf_add(&line, "astbox: ");
    text_escape(&line, buf_text(&raw));
    buf_add(&line, "\n");
    if (line_writer && getpid() == line_writer_process)
        line_writer(line.data, line.length);
    else
        (void)fd_write_all(STDERR_FILENO, line.data, line.length);
}
