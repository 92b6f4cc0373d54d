/* A macro of readline's types whatever it holds, which may be a password. So macros stay outside.
 */
#include "common/ini.h"
#include "common/secret.h"
#include "common/text.h"
#include "programs/settings/formats.h"

static bool binds_a_function(const char *line)
{
    const char *colon = strrchr(line, ':');
    const char *name = colon ? colon + 1 + strspn(colon + 1, INI_BLANKS) : "";
    bool has_macro = false;
    for (const char *at = line; (at = strchr(at, ':')); at++) {
        const char *next = at + 1 + strspn(at + 1, INI_BLANKS);
        has_macro |= (*next == '"' || *next == '\'') && next[1] != ':';
    }
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")] && !has_macro;
}

void inputrc_filter(struct pool *pool, const char *text, struct buf *out)
{
    static const char *const kept[] = {"set *", "$if *", "$else", "$endif", "$include *", NULL};
    strings lines = text_split(pool, text, "\r\n");
    list_each(raw, lines) {
        const char *comment = strstr(*raw, " #");
        const char *line = ini_trim(pool, *raw, comment ? (size_t)(comment - *raw) : strlen(*raw));
        if (*line != '#' && (text_matches(line, kept) || binds_a_function(line)) &&
            !secret_in_value(line))
            buf_format(out, "%s\n", line);
    }
}
