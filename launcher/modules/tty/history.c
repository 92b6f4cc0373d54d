#include "launcher/modules/tty/history.h"

#include "launcher/modules/tty/screen.h"

static void drop_oldest(struct history *history)
{
    struct buf *text = &history->text;
    size_t dropped = history->next_start.offset;
    memmove(text->data, text->data + dropped, text->length - dropped);
    buf_resize(text, text->length - dropped);
    history->start = history->next_start.screen;
    history->next_start = (struct history_mark){text->length, history->filter.screen};
}

void history_receive(struct history *history)
{
    if (filter_client_receive(&history->filter, &history->text) && !history->filter.is_busy &&
        history->text.length - history->next_start.offset >= HISTORY_BYTES)
        drop_oldest(history);
}

void history_settle(struct history *history)
{
    while (history->filter.is_busy) {
        filter_client_wait(&history->filter);
        history_receive(history);
    }
}

void history_replay(const struct history *history, struct buf *out)
{
    screen_add_setup(history->start, out);
    buf_add_n(out, buf_text(&history->text), history->text.length);
}

void history_free(struct history *history)
{
    filter_client_stop(&history->filter);
    buf_free(&history->text);
}
