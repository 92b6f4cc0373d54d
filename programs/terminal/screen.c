#include "programs/terminal/screen.h"

#include <stdlib.h>

enum {
    ESCAPE = 0x1b
};

static void set_modes(struct screen *screen, char *numbers, char letter)
{
    do {
        long number = strtol(numbers, &numbers, 10);
        array_each(known, screen_modes) {
            unsigned bit = 1U << (known - screen_modes);
            if (known->number == number)
                screen->changes.modes = letter == known->reset ? screen->changes.modes & ~bit
                                                               : screen->changes.modes | bit;
        }
    } while (*numbers++ == ';');
}

static void push_keyboard(struct screen_changes *changes, const char *flags)
{
    changes->keyboards += changes->keyboards < SCREEN_MAX_KEYBOARDS;
    changes->keyboard_flags = (uint32_t)strtoul(flags, NULL, 10);
}

static void set_key_modifiers(struct screen_changes *changes, const char *numbers)
{
    if (starts_with(numbers, "4;"))
        changes->other_keys = (uint32_t)strtoul(numbers + strlen("4;"), NULL, 10);
    else if (!*numbers || streq(numbers, "4"))
        changes->other_keys = 0;
}

static void end_sequence(struct screen *screen, char letter)
{
    screen->sequence[screen->length] = '\0';
    char kind = screen->sequence[2];
    if (kind == '?' && (letter == 'h' || letter == 'l'))
        set_modes(screen, screen->sequence + 3, letter);
    else if (kind == '>' && letter == 'u')
        push_keyboard(&screen->changes, screen->sequence + 3);
    else if (kind == '>' && letter == 'm')
        set_key_modifiers(&screen->changes, screen->sequence + 3);
    else if (kind == '<' && letter == 'u' && screen->changes.keyboards > 0)
        screen->changes.keyboards--;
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
