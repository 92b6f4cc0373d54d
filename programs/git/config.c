#include "programs/git/config.h"

#include <ctype.h>
#include <fnmatch.h>

#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"

enum {
    MAX_KEY_BYTES = 16 * GIT_CONFIG_MAX_BYTES
};

/* The grammar is followed to the letter: a file that reads as harmless here and as something
 * else to git would be a way through. */
struct scanner {
    const char *next;
    const char *end;
    bool finished;
    size_t key_bytes; /* every key repeats its section, so a small file could fill memory */
};

/* CRLF reads as LF, and so does the end. */
static char take(struct scanner *scanner)
{
    if (scanner->next == scanner->end) {
        scanner->finished = true;
        return '\n';
    }
    if (scanner->next[0] == '\r' && scanner->next + 1 < scanner->end && scanner->next[1] == '\n')
        scanner->next++;
    return *scanner->next++;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '-';
}

static void skip_line(struct scanner *scanner)
{
    while (take(scanner) != '\n')
        continue;
}

static bool scan_section(struct scanner *scanner, struct buf *section)
{
    buf_resize(section, 0);
    char character = take(scanner);
    for (; is_name_character(character) || character == '.'; character = take(scanner))
        buf_add_char(section, (char)tolower((unsigned char)character));
    if (!is_blank(character))
        return character == ']' && section->length > 0;

    while (is_blank(character))
        character = take(scanner);
    if (character != '"')
        return false;
    buf_add_char(section, '.');
    while ((character = take(scanner)) != '"') {
        if (character == '\\')
            character = take(scanner);
        if (character == '\n')
            return false;
        buf_add_char(section, character);
    }
    return take(scanner) == ']';
}

static bool scan_escape(struct scanner *scanner, struct buf *value)
{
    static const char escapes[] = "ntb\\\"";
    char character = take(scanner);
    const char *escape = strchr(escapes, character);
    if (escape)
        buf_add_char(value, "\n\t\b\\\""[escape - escapes]);
    return escape || character == '\n';
}

static bool scan_value(struct scanner *scanner, struct buf *value)
{
    bool quoted = false;
    size_t without_trailing_blanks = 0;
    for (char character = take(scanner); character != '\n'; character = take(scanner)) {
        if (!quoted && (character == '#' || character == ';')) {
            skip_line(scanner);
            break;
        }
        if (!quoted && is_blank(character)) {
            if (value->length > 0)
                buf_add_char(value, ' ');
            continue;
        }
        if (character == '"')
            quoted = !quoted;
        else if (character != '\\')
            buf_add_char(value, character);
        else if (!scan_escape(scanner, value))
            return false;
        without_trailing_blanks = value->length;
    }
    buf_resize(value, without_trailing_blanks);
    return !quoted;
}

static bool scan_setting(struct pool *pool, struct scanner *scanner, const struct buf *section,
                         char character, git_settings *settings)
{
    scanner->key_bytes += section->length;
    if (!isalpha((unsigned char)character) || section->length == 0 ||
        scanner->key_bytes > MAX_KEY_BYTES)
        return false;
    SCOPED(buf_free) struct buf key = {0};
    buf_format(&key, "%s.", buf_text(section));
    for (; is_name_character(character); character = take(scanner))
        buf_add_char(&key, (char)tolower((unsigned char)character));
    while (character == ' ' || character == '\t')
        character = take(scanner);

    SCOPED(buf_free) struct buf value = {0};
    if (character != '\n' && (character != '=' || !scan_value(scanner, &value)))
        return false;
    list_add(pool, *settings,
             (struct git_setting){pool_copy(pool, key.data),
                                  character == '=' ? pool_copy(pool, buf_text(&value)) : NULL});
    return true;
}

bool git_config_parse(struct pool *pool, const char *text, size_t length, git_settings *settings)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct scanner scanner = {text, text + strnlen(text, length), false, 0};
    if (length >= strlen(byte_order_mark) && starts_with(text, byte_order_mark))
        scanner.next += strlen(byte_order_mark);

    SCOPED(buf_free) struct buf section = {0};
    while (!scanner.finished) {
        char character = take(&scanner);
        bool valid = true;
        if (character == '#' || character == ';')
            skip_line(&scanner);
        else if (character == '[')
            valid = scan_section(&scanner, &section);
        else if (character != '\n' && !is_blank(character))
            valid = scan_setting(pool, &scanner, &section, character, settings);
        if (!valid)
            return false;
    }
    return scanner.end == text + length;
}

static void write_quoted(struct buf *out, const char *text, size_t length)
{
    buf_add_char(out, '"');
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"' || text[i] == '\\' || text[i] == '\n')
            buf_add_char(out, '\\');
        buf_add_n(out, text[i] == '\n' ? "n" : &text[i], 1);
    }
    buf_add_char(out, '"');
}

void git_config_write(struct buf *out, const struct git_setting *setting)
{
    const char *first_dot = strchr(setting->key, '.');
    const char *last_dot = strrchr(setting->key, '.');
    buf_format(out, "[%.*s", (int)(first_dot - setting->key), setting->key);
    if (first_dot != last_dot) {
        buf_add_char(out, ' ');
        write_quoted(out, first_dot + 1, (size_t)(last_dot - first_dot - 1));
    }
    buf_format(out, "]\n\t%s", last_dot + 1);
    if (setting->value) {
        buf_add(out, " = ");
        write_quoted(out, setting->value, strlen(setting->value));
    }
    buf_add_char(out, '\n');
}

const char *git_config_get(const git_settings *settings, const char *key)
{
    const char *value = NULL;
    list_each(setting, *settings) {
        if (streq(setting->key, key))
            value = setting->value;
    }
    return value;
}

bool git_setting_is_include(const struct git_setting *setting)
{
    return setting->value && (streq(setting->key, "include.path") ||
                              fnmatch("includeif.*.path", setting->key, 0) == 0);
}

bool git_setting_is_secret(const struct git_setting *setting)
{
    const char *value = setting->value ? setting->value : "";
    return text_matches(setting->key, policy_git_secret_keys) || secret_in_value(setting->key) ||
           secret_in_value(value) || strcasestr(value, "password=");
}

bool git_setting_redact(struct pool *pool, struct git_setting *setting)
{
    size_t length = 0;
    const char *login = setting->value ? secret_find_login(setting->value, &length) : NULL;
    if (login)
        setting->value = pool_format(pool, "%.*s%s", (int)(login - setting->value), setting->value,
                                     login + length);
    return !git_setting_is_secret(setting);
}

/* For any transport but its own, git runs git-remote-NAME. The rest could break out of the command
 * line of ssh, or of the protocol of a credential helper. */
static bool is_plain_remote(const char *remote)
{
    static const char *const transports[] = {"file://*",  "ftp://*",     "ftps://*",
                                             "git://*",   "git+ssh://*", "http://*",
                                             "https://*", "ssh://*",     "ssh+git://*"};
    bool is_known = !strstr(remote, "://");
    array_each(transport, transports)
        is_known |= fnmatch(*transport, remote, 0) == 0;
    return is_known && !strstr(remote, "::") && !strpbrk(remote, "`$\r\n");
}

static bool has_inert_value(const char *key, const char *value)
{
    static const char *const remotes[] = {"*.url",        "*.pushurl",          "*.remote",
                                          "*.pushremote", "remote.pushdefault", NULL};
    if (streq(key, "extensions.refstorage")) /* as files://PATH, it names another repository's */
        return streq(value, "files") || streq(value, "reftable");
    if (fnmatch("submodule.*.update", key, 0) == 0)
        return text_matches(value, (const char *[]){"checkout", "merge", "none", "rebase", NULL});
    if (text_matches(key, remotes) && !is_plain_remote(value))
        return false;
    return value[0] != '!' && value[0] != '-';
}

bool git_setting_is_inert(const struct git_setting *setting)
{
    /* Git takes the name of a remote that has no URL for one. */
    const char *name = starts_with(setting->key, "remote.") ? strchr(setting->key, '.') + 1 : "";
    return text_matches(setting->key, policy_git_inert_keys) && name[0] != '-' &&
           is_plain_remote(name) &&
           has_inert_value(setting->key, setting->value ? setting->value : "");
}

/* An alias for a shell command stays outside: it may hold a secret that does not look like one. */
bool git_setting_is_personal(const struct git_setting *setting)
{
    bool is_script = setting->value && setting->value[0] == '!';
    return text_matches(setting->key, policy_git_personal_keys) && !is_script &&
           !git_setting_is_secret(setting);
}

static bool holds_secret(struct pool *pool, const char *text, const git_settings *settings)
{
    strings words = text_split(pool, text, " \t\r\n=\"'#;"); /* of comments too */
    list_each(word, words) {
        if (secret_in_value(*word))
            return true;
    }
    list_each(setting, *settings) {
        if (git_setting_is_secret(setting))
            return true;
    }
    return false;
}

const char *git_config_redact(struct pool *pool, const char *text, const git_settings *settings)
{
    if (!holds_secret(pool, text, settings))
        return NULL;
    SCOPED(buf_free) struct buf redacted = {0};
    list_each(setting, *settings) {
        struct git_setting copy = *setting;
        if (git_setting_redact(pool, &copy))
            git_config_write(&redacted, &copy);
    }
    return pool_copy(pool, buf_text(&redacted));
}
