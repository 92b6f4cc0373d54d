#include "launcher/modules/snapshot/package_config.h"

#include <ctype.h>
#include <fcntl.h>

#include "common/fd.h"
#include "common/ini.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "launcher/core/pattern.h"
#include "programs/snapshot/protocol.h"

enum {
    MAX_FILE_BYTES = 1024 * 1024
};

static const char *const certificate_variables[] = {"PIP_CERT", "NPM_CONFIG_CAFILE",
                                                    "CARGO_HTTP_CAINFO", NULL};

struct reader {
    struct pool *pool;
    const char *home, *workspace;
    const char *const *environment;
    struct found_settings found;
};

/* The value of VARIABLE, or else FALLBACK, as an absolute path; or NULL. */
static const char *locate(struct reader *reader, const char *variable, const char *fallback,
                          const char *rest)
{
    const char *base = variable ? environment_get(reader->environment, variable) : NULL;
    if (!base && fallback && reader->home)
        base = path_join(reader->pool, reader->home, fallback);
    return base && *base == '/' ? pool_format(reader->pool, "%s%s", base, rest) : NULL;
}

static bool is_callers_own(const struct reader *reader, const char *path)
{
    struct resolved file;
    if (!path || !resolve_existing(reader->pool, path, &file))
        return false;
    list_each(link, file.links) {
        if (path_within(link->path, reader->workspace))
            return false;
    }
    return !path_within(file.path, reader->workspace);
}

static strings read_pieces(struct reader *reader, const char *path, const char *separators)
{
    SCOPED(buf_free) struct buf text = {0};
    if (!is_callers_own(reader, path) || file_read(AT_FDCWD, path, MAX_FILE_BYTES, &text) < 0)
        return (strings){0};
    return text_split(reader->pool, buf_text(&text), separators);
}

static assignments read_assignments(struct reader *reader, const char *path, const char *signs)
{
    strings lines = read_pieces(reader, path, "\n");
    return ini_parse(reader->pool, &lines, signs);
}

/* A directory of packages would keep them out of the snapshot, as a warm cache does. */
static const char *without_dirs(struct pool *pool, const char *entry)
{
    const char *kept = "";
    strings places = text_split(pool, strchr(entry, '=') + 1, " \t\n");
    list_each(place, places) {
        struct url url;
        if (url_split(*place, "", &url) && url.is_lower_case)
            kept = pool_format(pool, "%s%s%s", kept, *kept ? " " : "", *place);
    }
    return pool_format(pool, "PIP_FIND_LINKS=%s", kept);
}

/* Go lets a proxy's URL leave out "https://", and a login would then pass unseen. */
static const char *with_schemes(struct pool *pool, const char *entry)
{
    SCOPED(buf_free) struct buf whole = {0};
    for (const char *word = strchr(entry, '=') + 1; *word;) {
        const char *place = pool_copy_n(pool, word, strcspn(word, ",|"));
        bool lacks_one = strpbrk(place, ".:/") && *place != '/' && !strstr(place, ":/");
        word += strlen(place);
        buf_format(&whole, "%s%s%.1s", lacks_one ? "https://" : "", place, word);
        word += *word != '\0';
    }
    return pool_format(pool, "GOPROXY=%s", buf_text(&whole));
}

static void take_variable(struct reader *reader, const char *entry)
{
    if (starts_with(entry, "PIP_FIND_LINKS="))
        entry = without_dirs(reader->pool, entry);
    else if (starts_with(entry, "GOPROXY="))
        entry = with_schemes(reader->pool, entry);
    const char *equals = strchr(entry, '=');
    if (!equals || !equals[1])
        return;
    if (is_known_variable(entry))
        list_add(reader->pool, reader->found.variables, entry);
    else if (text_matches(pool_copy_n(reader->pool, entry, (size_t)(equals - entry)),
                          certificate_variables))
        list_add(reader->pool, reader->found.certificate_files, equals + 1);
}

/* pip reads each of its keys from a variable as well, and that serves every command alike. */
static void read_pip(struct reader *reader)
{
    static const char *const sections[] = {"global", "download", "install", NULL};
    const char *paths[] = {
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        locate(reader, NULL, ".pip", "/pip.conf"),
        locate(reader, "XDG_CONFIG_HOME", ".config", "/pip/pip.conf"),
        locate(reader, "PIP_CONFIG_FILE", NULL, ""),
    };
    const char *named = paths[COUNT(paths) - 1];
    if (named && streq(named, "/dev/null"))
        return;
    array_each(path, paths) {
        assignments all = read_assignments(reader, *path, "=:");
        list_each(each, all) {
            char *entry = pool_format(reader->pool, "PIP_%s=%s", each->key, each->value);
            for (char *letter = entry; *letter != '='; letter++)
                *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
            if (text_matches(each->section, sections))
                take_variable(reader, entry);
        }
    }
}

static const char *expand_variables(struct reader *reader, const char *text)
{
    const char *start = strstr(text, "${");
    const char *end = start ? strchr(start, '}') : NULL;
    SCOPED(buf_free) struct buf out = {0};
    for (; end; start = strstr(text, "${"), end = start ? strchr(start, '}') : NULL) {
        const char *name = pool_copy_n(reader->pool, start + 2, strcspn(start + 2, "?}"));
        const char *value = environment_get(reader->environment, name);
        buf_format(&out, "%.*s%s", (int)(start - text), text, value ? value : "");
        text = end + 1;
    }
    return pool_format(reader->pool, "%s%s", buf_text(&out), text);
}

static void read_npm(struct reader *reader)
{
    struct pool *pool = reader->pool;
    const char *path = locate(reader, "npm_config_userconfig", NULL, "");
    assignments all = read_assignments(
        reader, path ? path : locate(reader, "NPM_CONFIG_USERCONFIG", NPM_FILE, ""), "=");
    list_each(each, all) {
        const char *value = expand_variables(reader, ini_unquote(pool, each->value));
        bool is_token = ends_with(each->key, ":_authToken");
        if (is_known_line(NPM_FILE, each->key))
            list_add(pool, reader->found.lines,
                     pool_format(pool, NPM_FILE "\t%s=%s", each->key, value));
        else if (streq(each->key, "cafile"))
            list_add(pool, reader->found.certificate_files, value);
        else if (starts_with(each->key, "//") && *value &&
                 (is_token || ends_with(each->key, ":_auth"))) {
            struct url url;
            url_split_authority(each->key + strlen("//"), "", &url);
            list_add(pool, reader->found.logins,
                     (struct found_login){url_authority(pool, &url), NULL,
                                          is_token ? "Bearer" : "Basic", value});
        }
    }
}

static void take_cargo_key(struct reader *reader, const char *key, const char *value)
{
    struct pool *pool = reader->pool;
    if (is_known_line(CARGO_FILE, key))
        list_add(pool, reader->found.lines,
                 pool_format(pool, CARGO_FILE "\t%s = \"%s\"", key, ini_unquote(pool, value)));
    else if (streq(key, "http.cainfo"))
        list_add(pool, reader->found.certificate_files, ini_unquote(pool, value));
}

static void read_cargo(struct reader *reader)
{
    struct pool *pool = reader->pool;
    assignments all =
        read_assignments(reader, locate(reader, "CARGO_HOME", ".cargo", "/config"), "=");
    if (all.count == 0)
        all = read_assignments(reader, locate(reader, "CARGO_HOME", ".cargo", "/config.toml"), "=");
    list_each(each, all) {
        const char *key =
            pool_format(pool, "%s%s%s", each->section, *each->section ? "." : "", each->key);
        strings table = text_split(pool, *each->value == '{' ? each->value : "", "{,}");
        if (table.count == 0)
            take_cargo_key(reader, key, each->value);
        list_each(pair, table) {
            size_t length = strcspn(*pair, "=");
            const char *value = *pair + length + ((*pair)[length] == '=');
            take_cargo_key(reader, pool_format(pool, "%s.%s", key, ini_trim(pool, *pair, length)),
                           ini_trim(pool, value, strlen(value)));
        }
    }
}

static void read_go(struct reader *reader)
{
    strings lines =
        read_pieces(reader, locate(reader, "XDG_CONFIG_HOME", ".config", "/go/env"), "\n");
    list_each(line, lines)
        take_variable(reader, *line);
}

static void read_apt(struct reader *reader)
{
    static const char *const patterns[] = {"sources.list", "sources.list.d/*.list",
                                           "sources.list.d/*.sources"};
    array_each(pattern, patterns) {
        strings paths = pattern_resolve(reader->pool, "/etc/apt", *pattern);
        list_each(path, paths) {
            strings lines = read_pieces(reader, *path, "\n");
            list_each(line, lines)
                list_add(reader->pool, reader->found.urls,
                         ini_trim(reader->pool, *line, strcspn(*line, "#")));
        }
    }
}

static void read_netrc(struct reader *reader)
{
    strings words = read_pieces(reader, locate(reader, "NETRC", ".netrc", ""), INI_BLANKS "\n");
    struct found_login login = {.scheme = "Basic"};
    for (size_t i = 0; i + 1 < words.count; i++) {
        if (streq(words.items[i], "default"))
            login.authority = NULL;
        else if (streq(words.items[i], "machine"))
            login = (struct found_login){words.items[++i], .scheme = "Basic"};
        else if (streq(words.items[i], "login"))
            login.user = ini_unquote(reader->pool, words.items[++i]);
        else if (streq(words.items[i], "password"))
            login.secret = ini_unquote(reader->pool, words.items[++i]);
        if (login.authority && login.user && login.secret) {
            list_add(reader->pool, reader->found.logins, login);
            login.authority = NULL;
        }
    }
}

struct found_settings package_config_read(struct pool *pool, const struct host *host,
                                          const char *workspace, const char *const *environment)
{
    struct reader reader = {pool, host->home, workspace, .environment = environment};
    read_pip(&reader);
    read_npm(&reader);
    read_cargo(&reader);
    read_go(&reader);
    read_apt(&reader);
    read_netrc(&reader);
    for (; *environment; environment++)
        take_variable(&reader, *environment);
    return reader.found;
}
