#include "programs/agent/scrub.h"

#include <ctype.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/secret_text.h"
#include "common/text.h"
#include "common/url.h"
#include "programs/agent/arguments.h"
#include "programs/settings/formats.h"

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define ALNUM UPPER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define SPACE " \t\r\n"

/* What the words so far say of the next one, in a command or a list of arguments. */
enum expectation {
    EXPECT_ANYTHING,
    EXPECT_SECRET,   /* after --token, or Authorization: */
    EXPECT_VARIABLE, /* after -e */
    EXPECT_HEADER,   /* after -H */
    EXPECT_LOGIN,    /* after -u */
};

struct command {
    enum expectation expected;
    const char *password_flag; /* of its program, if that is known to have one */
};

/* The scanner finds a key by its first line, and the others must go too. */
static const char *end_of(const struct secret *secret)
{
    const char *end = secret->start + secret->length;
    if (secret->kind != SECRET_PRIVATE_KEY)
        return end + (secret->kind == SECRET_TOKEN ? strspn(end, ALNUM "_-./+=") : 0);
    const char *last_line = strstr(end, "-----END");
    return last_line ? last_line : end + strlen(end);
}

void scrub_text(struct buf *out, const char *text)
{
    struct secret_search search = {text, text, text + strlen(text), .is_settings = true};
    for (struct secret found; secret_next(&search, &found);) {
        if (starts_with(found.start, "PuTTY-User-Key-File-"))
            found.kind = SECRET_PRIVATE_KEY;
        buf_add_n(out, text, (size_t)(found.start - text));
        buf_add(out, SCRUB_PLACEHOLDER);
        text = search.next = end_of(&found);
    }
    buf_add(out, text);
}

/* NAME may be spelled apiKey, api-key, api.key, --api-key or API_KEY. */
static bool names_a_secret(const char *name, size_t length)
{
    static const char *const short_names[] = {
        "KEY", "PASS", "PAT",   "PIN",    "PW",     "*_PW",  "*_PWD",   "SIG",
        "PWD", "JWT",  "*_JWT", "BEARER", "COOKIE", "CREDS", "*_CREDS", NULL};
    if (strspn(name, ALNUM "_-.") < length)
        return false;
    SCOPED(buf_free) struct buf variable = {0};
    for (size_t i = strspn(name, "-"); i < length; i++) {
        if (i > 0 && isupper((unsigned char)name[i]) && islower((unsigned char)name[i - 1]))
            buf_add_char(&variable, '_');
        buf_add_char(&variable,
                     (char)(strchr("-.", name[i]) ? '_' : toupper((unsigned char)name[i])));
    }
    return streq(buf_text(&variable), "AUTH") || text_matches(buf_text(&variable), short_names) ||
           text_matches(buf_text(&variable), policy_secret_variables);
}

/* Whether TEXT only says where a value is to be found, as "Bearer ${TOKEN}" does. */
static bool is_reference(const char *text)
{
    static const char *const forms[][2] = {{"${", "}"}, {"{env:", "}"}, {"$", ""}};
    text += starts_with(text, "Bearer ") ? strlen("Bearer ") : 0;
    array_each(form, forms) {
        if (!starts_with(text, (*form)[0]))
            continue;
        const char *name = text + strlen((*form)[0]);
        return isupper((unsigned char)*name) &&
               streq(name + strspn(name, UPPER DIGITS "_"), (*form)[1]);
    }
    return strchr(text, '_') && !text[strspn(text, UPPER "_")];
}

bool scrub_is_never_secret(const char *text)
{
    static const char *const words[] = {"true", "false", "yes",  "no",    "on",  "off",  "0",
                                        "1",    "none",  "auto", "allow", "ask", "deny", NULL};
    return !strpbrk(text, ALNUM) || is_reference(text) || text_matches(text, words);
}

/* Whether the variable NAME may keep VALUE, once scrub_words has been through it. */
static bool is_harmless(const char *name, const char *value)
{
    enum {
        MAX_DIGITS = 9
    };
    static const char *const names[] = {"*_MODEL", "MODEL", "*_REGION", "*_LEVEL", "*_ENV",
                                        "*EDITOR", "PAGER", "LANG",     "TZ",      NULL};
    static const char *const shapes[] = {"/*", "~/*", "./*", "localhost", "127.0.0.1", NULL};
    struct url url;
    if (scrub_is_never_secret(value))
        return true;
    if (!value[strspn(value, DIGITS)] && strlen(value) <= MAX_DIGITS)
        return ends_with(name, "_TOKENS") || !names_a_secret(name, strlen(name));
    return !names_a_secret(name, strlen(name)) &&
           (text_matches(name, names) || text_matches(value, shapes) ||
            url_split(value, SPACE, &url));
}

/* For a key of no known shape. */
static void add_without_random_runs(struct buf *out, const char *text)
{
    while (*text) {
        SCOPED(buf_free) struct buf run = {0};
        size_t length = strspn(text, ALNUM "_+-");
        buf_add_n(&run, text, length + !length);
        buf_add(out, secret_could_be_token(run.data) ? SCRUB_PLACEHOLDER : run.data);
        text += run.length;
    }
}

/* Of a URL, the login goes, and what the query gives that is not plainly harmless. */
static void scrub_url(struct buf *out, struct pool *pool, const char *word, struct url url)
{
    url_allow_slash_in_password(&url, SPACE, "?#");
    const char *colon = memchr(url.authority, ':', (size_t)(url.host - url.authority));
    bool is_token = url.host > url.authority && url.scheme != SCHEME_OTHER;
    const char *kept = colon ? colon + 1 : is_token ? url.authority : url.host;
    add_without_random_runs(out, pool_copy_n(pool, word, (size_t)(kept - word)));
    buf_add(out, colon || is_token ? SCRUB_PLACEHOLDER "@" : "");
    const char *rest = url.host + strcspn(url.host, "?#;");
    add_without_random_runs(out, pool_copy_n(pool, url.host, (size_t)(rest - url.host)));
    while (*rest) {
        buf_add_char(out, *rest++);
        char *name = pool_copy_n(pool, rest, strcspn(rest, "&#;"));
        rest += strlen(name);
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        add_without_random_runs(out, name);
        buf_add(out, value ? "=" : "");
        if (value)
            buf_add(out,
                    !strchr(value, '/') && is_harmless(name, value) ? value : SCRUB_PLACEHOLDER);
    }
}

static enum expectation expectation_after(const char *word, enum expectation before)
{
    size_t length = strlen(word);
    if (streq(word, "-e") || streq(word, "--env"))
        return EXPECT_VARIABLE;
    if (streq(word, "-H") || streq(word, "--header") || streq(word, "--headers"))
        return EXPECT_HEADER;
    if (streq(word, "-u") || streq(word, "--user") || streq(word, "--proxy-user"))
        return EXPECT_LOGIN;
    if (ends_with(word, ":") && (before == EXPECT_HEADER || names_a_secret(word, length - 1)))
        return EXPECT_SECRET;
    return *word == '-' && names_a_secret(word, length) ? EXPECT_SECRET : EXPECT_ANYTHING;
}

/* Whether NAME:REST is a user and a password, as in "-u ada:..." or "ada:...@tcp(db)/shop". */
static bool is_login(const char *name, const char *rest, enum expectation expected)
{
    static const char *const registries[] = {"npm", "jsr", "mailto", NULL};
    if (expected == EXPECT_LOGIN)
        return name[strspn(name, DIGITS)];
    const char *at = strchr(rest, '@');
    return at && !starts_with(at, "@sha256:") && !strstr(rest, "://") &&
           !text_matches(name, registries);
}

/* Passes over any NAME= and NAME: that WORD starts with, and returns the rest. */
static const char *add_names(struct buf *out, struct pool *pool, const char *word,
                             enum expectation *expected)
{
    while (*expected != EXPECT_SECRET) {
        size_t length = strspn(word, ALNUM "_-.");
        bool is_field = word[length] == ':' && word[length + 1] && word[length + 1] != '/';
        if (length == 0 || (word[length] != '=' && !is_field))
            break;
        const char *name = pool_copy_n(pool, word, length);
        add_without_random_runs(out, pool_copy_n(pool, word, length + 1));
        word += length + 1;
        bool is_secret = names_a_secret(name, length) || *expected == EXPECT_HEADER ||
                         (is_field && is_login(name, word, *expected)) ||
                         (*expected == EXPECT_VARIABLE && !is_harmless(name, word));
        *expected = is_secret ? EXPECT_SECRET : expectation_after(name, *expected);
    }
    return word;
}

/* The end of a rule such as Bash(mysql -p...:*) stays, or the agent could not read it. */
static void add_placeholder(struct buf *out, const char *secret)
{
    buf_add(out, SCRUB_PLACEHOLDER);
    buf_add(out, ends_with(secret, ":*)") ? ":*)" : ends_with(secret, ")") ? ")" : "");
}

/* Passes over what WORD has before its last part or a secret, as in "Bash(" or "Server=db;". */
static const char *add_parts(struct buf *out, struct pool *pool, const char *word,
                             enum expectation *expected)
{
    for (;;) {
        word = add_names(out, pool, word, expected);
        size_t length = strcspn(word, "(;,&|`");
        if (*expected == EXPECT_SECRET || !word[length] || memmem(word, length, "://", 3))
            return word;
        add_without_random_runs(out, pool_copy_n(pool, word, length + 1));
        word += length + 1;
    }
}

/* Returns what to expect of the next word. */
static enum expectation scrub_word(struct buf *out, const char *word, enum expectation expected)
{
    static const char *const schemes[] = {"Basic", "Bearer", "Token", NULL};
    SCOPED(pool_free) struct pool pool = {0};
    struct url url;
    expected = starts_with(word, "--") ? EXPECT_ANYTHING : expected;
    word = add_parts(out, &pool, word, &expected);
    if (expected == EXPECT_SECRET) {
        bool comes_later = !*word || text_matches(word, schemes);
        if (comes_later || scrub_is_never_secret(word))
            buf_add(out, word);
        else
            add_placeholder(out, word);
        return comes_later ? EXPECT_SECRET : EXPECT_ANYTHING;
    }
    if (url_find(word, SPACE, &url))
        scrub_url(out, &pool, word, url);
    else if (*word == '/' && strchr(word + 1, '/') && !strpbrk(word, "+="))
        buf_add(out, word); /* a path, which may well have a hash in it */
    else
        add_without_random_runs(out, word);
    return expectation_after(word, expected);
}

static const char *password_flag_of(const char *program)
{
    static const char *const flags[][2] = {
        {"mysql", "-p"}, {"mariadb", "-p"},   {"mongo", "-p"},  {"sshpass", "-p"},
        {"login", "-p"}, {"redis-cli", "-a"}, {"sqlcmd", "-P"}, {"ldap", "-w"},
    };
    array_each(flag, flags) {
        if (starts_with(program, (*flag)[0]) && !strchr(program, '.'))
            return (*flag)[1];
    }
    return NULL;
}

static void scrub_next_word(struct buf *out, const char *word, struct command *command)
{
    const char *flag = command->password_flag;
    if (flag && starts_with(word, flag) && command->expected != EXPECT_SECRET) {
        buf_add(out, flag);
        command->expected = scrub_word(out, word + strlen(flag), EXPECT_SECRET);
        return;
    }
    command->expected = scrub_word(out, word, command->expected);
    const char *opening = strrchr(word, '(');
    flag = password_flag_of(path_name(opening ? opening + 1 : word));
    if (flag || strpbrk(word, ";|&"))
        command->password_flag = flag;
}

/* Should TEXT be refused, the secret must not stay. */
static void set_text(json_t *string, const char *text)
{
    if (json_string_set(string, text) < 0 && json_string_set(string, SCRUB_PLACEHOLDER) < 0)
        out_of_memory();
}

/* An argument may hold settings of its own, as in --config={"apiKey": "..."}. */
static void scrub_embedded_json(json_t *string)
{
    const char *text = json_string_value(string);
    const char *start = strchr(text, '{');
    json_error_t end;
    json_auto_t *before = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, &end) : NULL;
    json_auto_t *after = json_deep_copy(before);
    scrub_settings(after);
    if (!before || json_equal(before, after))
        return;
    SCOPED(buf_free) struct buf out = {0};
    buf_add_n(&out, text, (size_t)(start - text));
    format_add_json(&out, after);
    buf_add(&out, start + end.position);
    set_text(string, out.data);
}

/* A secret in quotes is one word, whatever it holds, unless it starts with a scheme. */
static void scrub_words(json_t *string, struct command *command)
{
    SCOPED(buf_free) struct buf known = {0};
    SCOPED(buf_free) struct buf out = {0};
    scrub_embedded_json(string);
    scrub_text(&known, json_string_value(string));
    char opened = '\0';
    for (const char *at = buf_text(&known); *at;) {
        bool runs_on = command->expected == EXPECT_SECRET && (opened || at == known.data) &&
                       !starts_with(at, "Bearer ");
        size_t length = strcspn(at, runs_on ? (char[]){opened, '\0'} : SPACE "\"'");
        if (length == 0 || strchr(SPACE, *at)) {
            opened = (char)(strchr("\"'", *at) && !opened ? *at : *at == opened ? '\0' : opened);
            buf_add_char(&out, *at++);
            continue;
        }
        SCOPED(buf_free) struct buf word = {0};
        buf_add_n(&word, at, length);
        scrub_next_word(&out, word.data, command);
        at += length;
    }
    set_text(string, buf_text(&out));
}

static bool holds_variables(const char *name)
{
    static const char *const names[] = {
        "env",   "environment", "set",     "set-env",   "*headers", "*params",   "auth", "oauth",
        "*vars", "credentials", "secrets", "*api*keys", "tokens",   "passwords", NULL,
    };
    return text_matches(name, names);
}

static bool scrub_value(const char *name, json_t *value, bool is_variable);

static void scrub_list(json_t *list, bool has_variables)
{
    struct command command = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        command.expected = has_variables ? EXPECT_VARIABLE : command.expected;
        if (json_is_string(item)) {
            scrub_words(item, &command);
            continue;
        }
        if (command.expected == EXPECT_SECRET || !scrub_value("", item, has_variables))
            (void)json_array_set_new(list, i, json_string(SCRUB_PLACEHOLDER));
        command.expected = EXPECT_ANYTHING;
    }
}

static void scrub_table(json_t *table, bool has_variables)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(table, next, name, value)
    {
        if (secret_in_value(name) || !scrub_value(name, value, has_variables))
            (void)json_object_del(table, name);
    }
    json_t *command = json_object_get(table, "command");
    arguments_keep_harmless(NULL, command);
    arguments_keep_harmless(json_is_string(command) ? json_string_value(command) : "",
                            json_object_get(table, "args"));
}

/* Returns whether VALUE stays. A program may refuse to start without a variable that holds its key,
 * so that gets a placeholder. Without any other, it falls back on its default. */
static bool scrub_string(const char *name, json_t *value, bool is_variable)
{
    const char *text = json_string_value(value);
    bool is_secret = names_a_secret(name, strlen(name));
    if (is_variable ? is_harmless(name, text) : !is_secret || scrub_is_never_secret(text)) {
        scrub_words(value, &(struct command){.expected = holds_variables(name) ? EXPECT_VARIABLE
                                                                               : EXPECT_ANYTHING});
        return true;
    }
    if (!is_variable || !(is_secret || secret_in_value(text)))
        return false;
    set_text(value, SCRUB_PLACEHOLDER);
    return true;
}

/* Returns whether VALUE stays. */
static bool scrub_value(const char *name, json_t *value, bool is_variable)
{
    static const char *const counts[] = {"*tokens", "*limit", "*budget", "*threshold", NULL};
    if (json_is_string(value))
        return scrub_string(name, value, is_variable);
    if (json_is_object(value))
        scrub_table(value, is_variable || holds_variables(name));
    if (json_is_array(value))
        scrub_list(value, is_variable || holds_variables(name));
    bool may_be_secret =
        json_is_array(value) || (json_is_number(value) && !text_matches(name, counts));
    return !may_be_secret || !names_a_secret(name, strlen(name));
}

void scrub_settings(json_t *settings)
{
    (void)scrub_value("", settings, false);
}
