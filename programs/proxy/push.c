#include "programs/proxy/push.h"

#include "common/encoding.h"
#include "common/text.h"

enum {
    LENGTH_DIGITS = 4,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

enum push_state push_scan(const char *body, size_t length, size_t *scanned)
{
    while (*scanned + LENGTH_DIGITS <= length) {
        int size = decode_hex(body + *scanned, LENGTH_DIGITS);
        if (size == 0)
            return PUSH_WHOLE;
        if (size <= LENGTH_DIGITS || *scanned + (size_t)size > MAX_PUSH_COMMAND_BYTES)
            return PUSH_MALFORMED;
        *scanned += (size_t)size;
    }
    return PUSH_PARTIAL;
}

/* Returns what follows an object's id and a space, or NULL. */
static const char *skip_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    bool whole = (length == SHA1_DIGITS || length == SHA256_DIGITS) && text[length] == ' ';
    return whole ? text + length + 1 : NULL;
}

static bool is_plain_ref(const char *name)
{
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr("\x7f~^:?*[\\", *at))
            return false;
    }
    return starts_with(name, "refs/") && !strstr(name, "//") && !strstr(name, "/.") &&
           !ends_with(name, "/");
}

static bool read_command(struct pool *pool, const char *line, ref_changes *changes)
{
    if (starts_with(line, "shallow "))
        return true;
    const char *new_id = skip_id(line);
    const char *name = new_id ? skip_id(new_id) : NULL;
    if (!name || !is_plain_ref(name) || name - new_id != new_id - line)
        return false;
    bool deletes = new_id[strspn(new_id, "0")] == ' ';
    list_add(pool, *changes, (struct ref_change){name, text_split(pool, name, "/"), deletes});
    return true;
}

bool push_read(struct pool *pool, const char *body, ref_changes *changes)
{
    for (int size = 0; (size = decode_hex(body, LENGTH_DIGITS)) > LENGTH_DIGITS; body += size) {
        /* The first command is followed by a NUL and the client's capabilities. */
        size_t length = (size_t)size - LENGTH_DIGITS - (body[size - 1] == '\n');
        if (!read_command(pool, pool_copy_n(pool, body + LENGTH_DIGITS, length), changes))
            return false;
    }
    return true;
}
