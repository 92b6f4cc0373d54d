#include "programs/settings/logins.h"

#include <ctype.h>

#include "common/buf.h"
#include "common/secret.h"
#include "common/secret_text.h"
#include "common/text.h"

#define SCHEME_END "://"
#define SEPARATORS ",|"
#define NOT_IN_A_HOST "&;="
#define NO_MIRROR SECRET_PLACEHOLDER_PREFIX "mirror.invalid"

enum {
    MIN_PIECED_TOKEN_BYTES = 16,
    MAX_PIECED_TOKEN_BYTES = 27, /* any longer name would be a token by its length alone */
};

/* Whether TEXT starts with HOST or HOST:PORT, and not with the first part of a login. */
static bool starts_with_host(const char *text)
{
    const char *end = text + (*text == '[' ? strcspn(text, "]") : 0);
    end += strcspn(end, ":@/?#" SEPARATORS NOT_IN_A_HOST);
    if (*end == ':')
        end += 1 + strspn(end + 1, "0123456789");
    return strchr("/?#" SEPARATORS, *end);
}

/* A password may hold any character, unescaped. So a login runs to the last '@', unless that starts
 * an npm scope. Over SSH, "git" is no login. */
static const char *skip_login(const char *place)
{
    const char *sign = strrchr(place, '@');
    bool is_scope = sign && (sign == place || sign[-1] == '/');
    if (!sign || (is_scope && starts_with_host(place)))
        return place;
    const char *earlier = is_scope ? memrchr(place, '@', (size_t)(sign - place)) : NULL;
    if (earlier && starts_with_host(earlier + 1))
        sign = earlier;
    return starts_with(place, "git@") && sign == strchr(place, '@') ? place : sign + 1;
}

/* In base64url, dashes and underscores can cut a token into pieces that are too short to tell. */
static bool is_token_in_pieces(const char *part)
{
    SCOPED(buf_free) struct buf joined = {0};
    bool has_capital = false;
    for (; *part; part++) {
        has_capital |= isupper((unsigned char)*part) != 0;
        if (!strchr("-_", *part))
            buf_add_char(&joined, *part);
    }
    return has_capital && joined.length >= MIN_PIECED_TOKEN_BYTES &&
           joined.length <= MAX_PIECED_TOKEN_BYTES && secret_could_be_token(joined.data);
}

/* A query may hold a separator too, so only one that ends the text, or comes before one of Go's
 * keywords, is taken for the list's. */
static const char *skip_query(const char *query)
{
    static const char *const ends[] = {",", "|", ",direct", "|direct", ",off", "|off"};
    const char *end = query + strlen(query);
    array_each(each, ends) {
        if (ends_with(query, *each))
            return end - strlen(*each);
    }
    return end;
}

/* Some registries take the token as a part of the path: conda's after /t/, others as NAME=VALUE. */
static void add_path(struct pool *pool, const char *path, struct buf *out)
{
    while (*path) {
        const char *part = pool_copy_n(pool, path, strcspn(path, "/?#" SEPARATORS));
        bool is_token = (*part && ends_with(buf_text(out), "/t/")) ||
                        (strchr(part, '=') && ends_with(buf_text(out), "/")) ||
                        secret_could_be_token(part) || is_token_in_pieces(part) ||
                        secret_in_value(part);
        buf_add(out, is_token ? SECRET_PLACEHOLDER_PREFIX "token" : part);
        path += strlen(part);
        if (*path == '?' || *path == '#')
            path = skip_query(path);
        if (*path)
            buf_add_char(out, *path++);
    }
}

/* PLACE follows a scheme, or has none. */
static void add_place(struct pool *pool, const char *place, bool has_scheme, struct buf *out)
{
    const char *host = skip_login(place);
    const char *name = host + (starts_with(host, "git@") ? strlen("git@") : 0);
    bool is_label = !has_scheme && ends_with(name, "=") && !strpbrk(name, ":/"); /* uv's NAME=URL */
    if (!is_label && !starts_with_host(name)) {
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
    bool is_in_login = false; /* a password with a space in it */
    list_each(word, words) {
        if (is_in_login && !strstr(*word, SCHEME_END))
            continue;
        SCOPED(buf_free) struct buf clean = {0};
        add_word(pool, *word, &clean);
        is_in_login = ends_with(buf_text(&clean), NO_MIRROR);
        buf_format(&all, "%s%s", all.length ? " " : "",
                   secret_in_value(buf_text(&clean)) ? "https://" NO_MIRROR : buf_text(&clean));
    }
    return pool_copy(pool, buf_text(&all));
}
