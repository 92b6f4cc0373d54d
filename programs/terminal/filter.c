#include "programs/terminal/filter.h"

#include "programs/terminal/sequences.h"

enum {
    BELL = 0x07,
    SHIFT_IN = 0x0f,
    CANCEL = 0x18,
    SUBSTITUTE = 0x1a,
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    FIRST_C1 = 0x80,
    LAST_C1 = 0x9f,
};

#define REPLACEMENT "\xef\xbf\xbd"

static bool is_printable(unsigned char byte)
{
    return byte >= ' ' && byte < DELETE;
}

/* Left out, among others: ENQ, which asks for the answerback, and CAN, which starts ZMODEM. */
static bool is_allowed_control(const struct terminal_filter *filter, unsigned char byte)
{
    return byte == BELL ? !filter->is_for_replay : byte > BELL && byte <= SHIFT_IN;
}

static size_t utf8_length(unsigned char first)
{
    return first < 0xc2 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 1;
}

/* The second byte rules out C1 controls, overlong forms, surrogates and what lies past Unicode. */
static bool continues_character(const struct terminal_filter *filter, unsigned char byte)
{
    unsigned char first = filter->character_length == 1 ? filter->character[0] : 0;
    unsigned char lowest = first == 0xc2 || first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    unsigned char highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    return byte >= lowest && byte <= highest;
}

/* Bytes that are not UTF-8 may be text in an older encoding, and pass unless they are controls. */
static void end_character(struct terminal_filter *filter, struct buf *out)
{
    size_t length = filter->character_length;
    bool is_whole = length > 1 && length == utf8_length(filter->character[0]);
    for (size_t i = 0; i < length; i++) {
        if (is_whole || filter->character[i] > LAST_C1)
            buf_add_char(out, (char)filter->character[i]);
        else
            buf_add(out, REPLACEMENT);
    }
    filter->character_length = 0;
}

static void add_non_ascii(struct terminal_filter *filter, unsigned char byte, struct buf *out)
{
    if (!continues_character(filter, byte))
        end_character(filter, out);
    filter->character[filter->character_length++] = byte;
    if (filter->character_length == utf8_length(filter->character[0]))
        end_character(filter, out);
}

static void enter(struct terminal_filter *filter, enum filter_state state)
{
    filter->state = state;
    filter->is_too_long = false;
    if (filter->body.capacity > 16 * (size_t)FILTER_MAX_CONTROL_BYTES)
        buf_free(&filter->body);
    buf_resize(&filter->body, 0);
}

static void end_string(struct terminal_filter *filter, const char *terminator, struct buf *out)
{
    const char *body = buf_text(&filter->body);
    bool sets_clipboard = sequence_sets_clipboard(filter->kind, body);
    bool is_allowed =
        sets_clipboard ? filter->clipboard->may_set : sequence_allows_string(filter->kind, body);
    filter->clipboard->was_refused |= sets_clipboard && !is_allowed;
    is_allowed &= !filter->is_for_replay || sequence_can_replay_string(filter->kind, body);
    if (is_allowed && !filter->is_too_long) {
        buf_add_n(out, (char[]){ESCAPE, filter->kind}, 2);
        buf_add(out, body);
        buf_add(out, terminator);
    }
    enter(filter, FILTER_TEXT);
}

/* The Linux console's OSC R and OSC P nrrggbb have no terminator. */
static bool is_console_palette(const struct terminal_filter *filter)
{
    char first = *buf_text(&filter->body);
    return filter->kind == ']' &&
           (first == 'R' || (first == 'P' && filter->body.length == strlen("Pnrrggbb")));
}

/* Other controls are left out, such as the line breaks in long base64. */
static void add_to_string(struct terminal_filter *filter, unsigned char byte, struct buf *out)
{
    if (byte == BELL && filter->kind == ']')
        end_string(filter, "\a", out);
    else if (filter->body.length >= FILTER_MAX_STRING_BYTES)
        filter->is_too_long = true;
    else if (byte >= FIRST_C1)
        add_non_ascii(filter, byte, &filter->body);
    else if (is_printable(byte))
        buf_add_char(&filter->body, (char)byte);
    if (is_console_palette(filter) && filter->character_length == 0)
        enter(filter, FILTER_TEXT);
}

/* BYTE is printable, and follows ESC or CSI. */
static void add_to_control(struct terminal_filter *filter, unsigned char byte, struct buf *out)
{
    bool is_csi = filter->state == FILTER_CSI;
    if (!is_csi && filter->body.length == 0 && strchr("[]PX^_k", byte)) {
        filter->kind = (char)byte;
        enter(filter, byte == '[' ? FILTER_CSI : FILTER_STRING);
        return;
    }
    filter->is_too_long |= filter->body.length >= FILTER_MAX_CONTROL_BYTES;
    if (!filter->is_too_long)
        buf_add_char(&filter->body, (char)byte);
    if (byte < (is_csi ? '@' : '0'))
        return;
    const char *body = buf_text(&filter->body);
    if (!filter->is_too_long && (is_csi ? sequence_allows_csi : sequence_allows_escape)(body) &&
        !(filter->is_for_replay && sequence_is_query(is_csi, body))) {
        buf_add(out, is_csi ? "\033[" : "\033");
        buf_add(out, body);
    }
    enter(filter, FILTER_TEXT);
}

static void add_byte(struct terminal_filter *filter, unsigned char byte, struct buf *out)
{
    if (filter->state == FILTER_STRING_ESCAPE) {
        if (byte == '\\') {
            end_string(filter, "\033\\", out);
            return;
        }
        enter(filter, FILTER_ESCAPE);
    }
    bool in_string = filter->state == FILTER_STRING;
    if (byte < FIRST_C1)
        end_character(filter, in_string ? &filter->body : out);

    if (byte == ESCAPE && in_string) {
        filter->state = FILTER_STRING_ESCAPE;
    } else if (byte == ESCAPE || byte == CANCEL || byte == SUBSTITUTE) {
        enter(filter, byte == ESCAPE ? FILTER_ESCAPE : FILTER_TEXT);
    } else if (in_string) {
        add_to_string(filter, byte, out);
    } else if (byte >= FIRST_C1) {
        enter(filter, FILTER_TEXT);
        add_non_ascii(filter, byte, out);
    } else if (is_printable(byte) && filter->state != FILTER_TEXT) {
        add_to_control(filter, byte, out);
    } else if (is_printable(byte) || is_allowed_control(filter, byte)) {
        buf_add_char(out, (char)byte);
    }
}

void filter_add(struct terminal_filter *filter, const char *bytes, size_t length, struct buf *out)
{
    const unsigned char *end = (const unsigned char *)bytes + length;
    for (const unsigned char *next = (const unsigned char *)bytes; next < end;) {
        const unsigned char *plain = next;
        if (filter->state == FILTER_TEXT && filter->character_length == 0) {
            while (next < end && (is_printable(*next) || is_allowed_control(filter, *next)))
                next++;
        }
        if (next > plain)
            buf_add_n(out, plain, (size_t)(next - plain));
        else
            add_byte(filter, *next++, out);
    }
}

void filter_free(struct terminal_filter *filter)
{
    buf_free(&filter->body);
    *filter = (struct terminal_filter){filter->clipboard, .is_for_replay = filter->is_for_replay};
}
