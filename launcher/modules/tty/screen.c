#include "launcher/modules/tty/screen.h"

bool screen_is_touched(struct screen_changes screen)
{
    return screen.modes || screen.keyboards || screen.other_keys;
}

static bool is_changed(struct screen_changes screen, const struct screen_mode *mode)
{
    return screen.modes & 1U << (mode - screen_modes);
}

/* The keyboard comes last, since each of the two screens has a stack of its own. */
void screen_add_setup(struct screen_changes screen, struct buf *out)
{
    array_each(mode, screen_modes) {
        if (is_changed(screen, mode))
            buf_format(out, "\033[?%ld%c", mode->number, mode->reset == 'l' ? 'h' : 'l');
    }
    for (uint32_t entry = 0; entry < screen.keyboards; entry++)
        buf_format(out, "\033[>%uu", screen.keyboard_flags);
    if (screen.other_keys)
        buf_format(out, "\033[>4;%um", screen.other_keys);
}

void screen_add_reset(struct screen_changes screen, struct buf *out)
{
    if (!screen_is_touched(screen))
        return;
    buf_add(out, "\x18"); /* cancels a sequence that was cut short */
    if (screen.keyboards)
        buf_format(out, "\033[<%uu", screen.keyboards);
    if (screen.other_keys)
        buf_add(out, "\033[>4m");
    array_each(mode, screen_modes) {
        if (is_changed(screen, mode))
            buf_format(out, "\033[?%ld%c", mode->number, mode->reset);
    }
    buf_add(out, "\033[m\033>");
}
