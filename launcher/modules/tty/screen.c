#include "launcher/modules/tty/screen.h"

#include <stdlib.h>

enum {
    ESCAPE = 0x1b,
    MAX_KEYBOARDS = 64
};

/* DEC private modes, and the last letter of the sequence that puts each to rest. */
static const struct screen_switch {
    long number;
    char rest;
} switches[] = {
    {2026, 'l'},                                        /* held updates */
    {1049, 'l'}, {1047, 'l'}, {47, 'l'},                /* the alternate screen */
    {1000, 'l'}, {1002, 'l'}, {1003, 'l'}, {1006, 'l'}, /* the mouse */
    {1004, 'l'}, {2004, 'l'},                           /* reports of focus and of pasting */
    {1, 'l'},    {7, 'h'},    {25, 'h'},                /* arrow keys, wrapping, the cursor */
};

static void throw_switches(struct screen *screen, char *numbers, char letter)
{
    do {
        long number = strtol(numbers, &numbers, 10);
        array_each(known, switches) {
            unsigned bit = 1U << (known - switches);
            if (known->number == number)
                screen->thrown =
                    letter == known->rest ? screen->thrown & ~bit : screen->thrown | bit;
        }
    } while (*numbers++ == ';');
}

static void end_sequence(struct screen *screen, char letter)
{
    screen->sequence[screen->length] = '\0';
    char kind = screen->sequence[2];
    if (kind == '?' && (letter == 'h' || letter == 'l'))
        throw_switches(screen, screen->sequence + 3, letter);
    else if (kind == '>' && letter == 'u' && screen->keyboards < MAX_KEYBOARDS)
        screen->keyboards++;
    else if (kind == '<' && letter == 'u' && screen->keyboards > 0)
        screen->keyboards--;
    screen->length = 0;
}

void screen_follow(struct screen *screen, const char *bytes, size_t length)
{
    for (const char *next = bytes; next < bytes + length; next++) {
        if (*next == ESCAPE)
            screen->length = 1;
        else if (screen->length == 0)
            continue;
        else if ((screen->length == 1 && *next != '[') ||
                 screen->length == sizeof screen->sequence - 1)
            screen->length = 0;
        else if (screen->length > 1 && *next >= '@')
            end_sequence(screen, *next);
        else
            screen->sequence[screen->length++] = *next;
    }
}

bool screen_is_touched(const struct screen *screen)
{
    return screen->thrown || screen->keyboards;
}

void screen_undo(const struct screen *screen, struct buf *out)
{
    if (!screen_is_touched(screen))
        return;
    buf_add(out, "\x18"); /* cancels a sequence that was cut short */
    if (screen->keyboards)
        buf_format(out, "\033[<%uu", screen->keyboards);
    array_each(known, switches) {
        if (screen->thrown & 1U << (known - switches))
            buf_format(out, "\033[?%ld%c", known->number, known->rest);
    }
    buf_add(out, "\033[m\033>");
}
