/* What JSON lacks is blanked out, and Jansson does the rest. */
#include "programs/agent/jsonc.h"

#include <float.h>
#include <stdlib.h>

#define SPACE " \t\r\n"

static char *skip_string(char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

/* Line ends stay, so that a mistake is found on its own line. */
static char *blank_comment(char *at)
{
    const char *close = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    const char *end = close ? close + 2 : at + (at[1] == '*' ? strlen(at) : strcspn(at, "\n"));
    for (; at < end; at++)
        *at = *at == '\n' ? '\n' : ' ';
    return at;
}

static void blank_extensions(char *at)
{
    for (char *comma = NULL; *(at += strspn(at, SPACE));) {
        if (starts_with(at, "//") || starts_with(at, "/*")) {
            at = blank_comment(at);
            continue;
        }
        if (comma && (*at == '}' || *at == ']'))
            *comma = ' ';
        comma = *at == ',' ? at : NULL;
        at = *at == '"' ? skip_string(at) : at + 1;
    }
}

/* JavaScript writes half of a surrogate pair where it has cut a string short, and NUL as it comes.
 * Jansson takes neither, so each becomes the replacement character. */
static void replace_odd_escapes(char *at)
{
    enum {
        ESCAPE = sizeof "\\u0000" - 1
    };
    while ((at = strchr(at, '\\')) && at[1]) {
        bool is_whole = at[1] == 'u' && strnlen(at, ESCAPE) == ESCAPE;
        bool is_half = is_whole && strchr("dD", at[2]) && !strchr("01234567", at[3]);
        bool is_pair = is_half && strchr("89abAB", at[3]) &&
                       strncasecmp(at + ESCAPE, "\\ud", 3) == 0 && at[ESCAPE + 3] &&
                       strchr("cdefCDEF", at[ESCAPE + 3]);
        if (!is_pair && (is_half || starts_with(at, "\\u0000")))
            memcpy(at, "\\ufffd", ESCAPE); // NOLINT(bugprone-not-null-terminated-result)
        at += is_pair ? ESCAPE + 2 : 2;
    }
}

static json_t *read_jsonc(struct pool *pool, const char *text, size_t *line)
{
    char *plain = pool_copy(pool, text);
    blank_extensions(plain);
    replace_odd_escapes(plain);
    if (!plain[strspn(plain, SPACE)])
        return json_object();
    json_error_t error;
    json_t *settings = json_loads(plain, 0, &error);
    *line = (size_t)error.line;
    return settings;
}

static void write_jsonc(struct buf *out, json_t *settings)
{
    char *text = json_dumps(settings, JSON_INDENT(2) | JSON_REAL_PRECISION(DBL_DIG));
    if (!text)
        out_of_memory();
    buf_format(out, "%s\n", text);
    free(text);
}

const struct format format_jsonc = {"json", read_jsonc, write_jsonc};
