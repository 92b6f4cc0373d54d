/* Finding fields in a head that was read, and writing them and a body's framing. */
#include <strings.h>

#include "programs/proxy/http.h"

const char *http_find(const struct http_message *message, const char *name, size_t *count)
{
    const char *first = NULL;
    size_t found = 0;
    size_t length = strlen(name);
    list_each(field, message->fields) {
        if (field->name_length == length && http_name_is(field->name, name) && found++ == 0)
            first = field->value;
    }
    if (count)
        *count = found;
    return first;
}

/* One member of a list with commas between its members. It is empty at the end. */
struct word {
    const char *start;
    size_t length;
};

static struct word first_word(const char *list)
{
    static const char gaps[] = ", \t";
    list += strspn(list, gaps);
    return (struct word){list, strcspn(list, gaps)};
}

static struct word next_word(struct word word)
{
    return first_word(word.start + word.length);
}

static bool word_is(struct word word, const char *text)
{
    return strncasecmp(word.start, text, word.length) == 0 && text[word.length] == '\0';
}

bool http_lists(const struct http_message *message, const char *name, const char *member)
{
    list_each(field, message->fields) {
        struct word word = first_word(http_name_is(field->name, name) ? field->value : "");
        for (; word.length > 0; word = next_word(word)) {
            if (word_is(word, member))
                return true;
        }
    }
    return false;
}

/* No sender may name a field that describes the body: the rules and the scrubber go by those. The
 * others that stay are for the proxy to read, and are never passed on. */
static bool stays(const char *name)
{
    return strncasecmp(name, "content-", strlen("content-")) == 0 || http_is_hop_field(name) ||
           http_name_is(name, "host");
}

static void remove_fields(struct http_message *message, struct word name)
{
    size_t kept = 0;
    list_each(field, message->fields) {
        if (field->name_length != name.length || !word_is(name, field->name) || stays(field->name))
            message->fields.items[kept++] = *field;
    }
    message->fields.count = kept;
}

/* Before the rules are applied, so that what is checked is what is sent. */
void http_apply_connection(struct http_message *message)
{
    const char *lists[MAX_FIELDS];
    size_t count = 0;
    list_each(field, message->fields) {
        if (http_name_is(field->name, "connection"))
            lists[count++] = field->value;
    }
    for (const char **list = lists; list < lists + count; list++) {
        for (struct word word = first_word(*list); word.length > 0; word = next_word(word)) {
            message->keep_alive &= !word_is(word, "close");
            remove_fields(message, word);
        }
    }
}

static int fold(char letter)
{
    return letter == '_' ? '-' : letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool http_name_is(const char *name, const char *wanted)
{
    for (; *name && fold(*name) == fold(*wanted); name++)
        wanted++;
    return *name == *wanted;
}

bool http_name_among(const char *name, const char *const *names)
{
    int first = fold(name[0]);
    while (*names && (**names != first || !http_name_is(name, *names)))
        names++;
    return *names;
}

bool http_is_hop_field(const char *name)
{
    static const char *const names[] = {
        "connection",
        "content-length",
        "http2-settings",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        NULL,
    };
    return http_name_among(name, names);
}

void http_copy_field(struct buf *out, const struct http_field *field)
{
    size_t length = field->name_length + strlen(": ") + field->value_length + strlen("\r\n");
    char *at = mempcpy(buf_reserve(out, length), field->name, field->name_length);
    at = mempcpy(stpcpy(at, ": "), field->value, field->value_length);
    stpcpy(at, "\r\n");
    buf_resize(out, out->length + length);
}

void http_add_field(struct buf *out, const char *name, const char *value)
{
    http_copy_field(out, &(struct http_field){name, value, strlen(name), strlen(value)});
}

/* On the path of every message and chunk, where printf would be the largest cost. */
void http_add_number(struct buf *out, uint64_t number, unsigned base)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[number % base];
    while ((number /= base) > 0);
    buf_add_n(out, digits + first, sizeof digits - first);
}

void http_add_length(struct buf *out, uint64_t length)
{
    buf_add(out, "Content-Length: ");
    http_add_number(out, length, 10);
    buf_add(out, "\r\n");
}

void http_begin_chunk(struct buf *out, size_t length)
{
    if (length == 0)
        return;
    http_add_number(out, length, 16);
    buf_add(out, "\r\n");
}

void http_end_chunk(struct buf *out, size_t length)
{
    if (length > 0)
        buf_add(out, "\r\n");
}
