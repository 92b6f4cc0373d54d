#include "launcher/report/print.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

bool print_wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    return !(refusal && *refusal) && !(kind && streq(kind, "dumb")) && isatty(fd);
}

static void add_escaped(struct buf *out, const char *format, va_list arguments) PRINTF(2, 0);
static void add_escaped(struct buf *out, const char *format, va_list arguments)
{
    SCOPED(buf_free) struct buf raw = {0};
    buf_vformat(&raw, format, arguments);
    text_escape(out, buf_text(&raw));
}

void print_inked(struct printer printer, enum ink ink, const char *format, ...)
{
    static const int codes[] = {[INK_BOLD] = 1,    [INK_FAINT] = 2, [INK_RED] = 31,
                                [INK_YELLOW] = 33, [INK_CYAN] = 36, [INK_GREEN] = 32};
    bool inked = printer.colour && ink != INK_PLAIN;
    if (inked)
        buf_format(printer.out, "\033[%dm", codes[ink]);
    va_list arguments;
    va_start(arguments, format);
    add_escaped(printer.out, format, arguments);
    va_end(arguments);
    if (inked)
        buf_add(printer.out, "\033[0m");
}

void print_end_line(struct buf *out)
{
    while (out->length > 0 && out->data[out->length - 1] == ' ')
        buf_resize(out, out->length - 1);
    buf_add_char(out, '\n');
}

void print_line(struct buf *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_escaped(out, format, arguments);
    va_end(arguments);
    print_end_line(out);
}
