#include "programs/settings/logins.h"

#include "common/buf.h"
#include "common/secret.h"
#include "common/secret_text.h"
#include "common/text.h"

#define SCHEME_END "://"
#define SEPARATORS ",|"
#define NO_MIRROR SECRET_PLACEHOLDER_PREFIX "mirror.invalid"

/* Whether TEXT starts with HOST or HOST:PORT, and not with the first part of a login. */
static bool starts_with_host(const char *text)
{
    const char *end = text + (*text == '[' ? strcspn(text, "]") : 0);
    end += strcspn(end, ":@/?#" SEPARATORS);
    if (*end == ':')
        end += 1 + strspn(end + 1, "0123456789");
    return strchr("/?#" SEPARATORS, *end);
}

/* A password may hold any character, unescaped. So a login runs to the last '@', unless that starts
 * an npm scope. Over SSH, "git" is no login. */
static const char *skip_login(const char *place)
{
    const char *sign = strrchr(place, '@');
    if (!sign || ((sign == place || sign[-1] == '/') && starts_with_host(place)))
        return place;
    return starts_with(place, "git@") && sign == strchr(place, '@') ? place : sign + 1;
}

/* Some registries take the token as a part of the path. */
static void add_path(struct pool *pool, const char *path, struct buf *out)
{
    while (*path) {
        const char *part = pool_copy_n(pool, path, strcspn(path, "/?#" SEPARATORS));
        bool is_token = secret_could_be_token(part) || secret_in_value(part);
        buf_add(out, is_token ? SECRET_PLACEHOLDER_PREFIX "token" : part);
        path += strlen(part);
        if (*path == '?' || *path == '#')
            path += strcspn(path, SEPARATORS);
        if (*path)
            buf_add_char(out, *path++);
    }
}

/* PLACE follows a scheme, or has none. */
static void add_place(struct pool *pool, const char *place, bool has_scheme, struct buf *out)
{
    const char *host = skip_login(place);
    const char *name = host + (starts_with(host, "git@") ? strlen("git@") : 0);
    if (!starts_with_host(name)) {
        buf_add(out, NO_MIRROR);
        return;
    }
    size_t length = has_scheme ? strcspn(host, "/?#" SEPARATORS) : 0;
    buf_add_n(out, host, length);
    add_path(pool, host + length, out);
}

static void add_word(struct pool *pool, const char *word, struct buf *out)
{
    static const char scheme_letters[] = "abcdefghijklmnopqrstuvwxyzHTPS+";
    for (bool has_scheme = false;; has_scheme = true) {
        const char *mark = strstr(word, SCHEME_END);
        const char *scheme = mark ? mark : word + strlen(word);
        while (mark && scheme > word && strchr(scheme_letters, scheme[-1]))
            scheme--;
        add_place(pool, pool_copy_n(pool, word, (size_t)(scheme - word)), has_scheme, out);
        if (!mark)
            return;
        word = mark + strlen(SCHEME_END);
        buf_add_n(out, scheme, (size_t)(word - scheme));
    }
}

const char *logins_remove(struct pool *pool, const char *text)
{
    SCOPED(buf_free) struct buf all = {0};
    strings words = text_split(pool, text, " \t\r\n");
    list_each(word, words) {
        SCOPED(buf_free) struct buf clean = {0};
        add_word(pool, *word, &clean);
        buf_format(&all, "%s%s", all.length ? " " : "",
                   secret_in_value(buf_text(&clean)) ? "https://" NO_MIRROR : buf_text(&clean));
    }
    return pool_copy(pool, buf_text(&all));
}
