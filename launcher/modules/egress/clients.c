#include "launcher/modules/egress/clients.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/ini.h"
#include "common/path.h"
#include "common/text.h"

enum {
    MAX_SETTINGS_BYTES = 1024 * 1024
};

static bool is_on(const char *value)
{
    static const char *const off[] = {"0", "false", "no", "off", "openai", "open_ai", NULL};
    return value && *value && !text_matches(value, off);
}

static bool is_another_url(const char *value, const char *vendor)
{
    return value && *value &&
           !(starts_with(value, vendor) && !value[strlen(vendor) + ends_with(value, "/")]);
}

/* A search and not a parse: the file may hold keys, of which Jansson would leave copies behind. */
static const char *json_value(struct pool *pool, const char *text, const char *key)
{
    static const char blanks[] = " \t\r\n";
    const char *quoted = pool_format(pool, "\"%s\"", key);
    for (const char *at = text; (at = strstr(at, quoted));) {
        at += strlen(quoted);
        at += strspn(at, blanks);
        if (*at != ':')
            continue;
        at += 1 + strspn(at + 1, blanks);
        at += *at == '"';
        return pool_copy_n(pool, at, strcspn(at, "\",} \t\r\n"));
    }
    return NULL;
}

static const char *search_claude_code(struct pool *pool, const struct client *client,
                                      const char *text, const char *vendor)
{
    static const char url_key[] = "ANTHROPIC_BASE_URL";
    for (const char *const *name = client->switches; *name; name++) {
        if (is_on(json_value(pool, text, *name)))
            return *name;
    }
    return is_another_url(json_value(pool, text, url_key), vendor) ? url_key : NULL;
}

static const char *toml_value(struct pool *pool, const assignments *all, const char *section,
                              const char *key)
{
    list_each(each, *all) {
        if (streq(each->section, section) && streq(ini_unquote(pool, each->key), key))
            return ini_unquote(pool, each->value);
    }
    return NULL;
}

static const char *search_codex(struct pool *pool, const struct client *client, const char *text,
                                const char *vendor)
{
    static const char provider_key[] = "model_provider";
    static const char url_key[] = "openai_base_url";
    static const char *const quotes[] = {"", "\"", "'"};
    (void)client;
    strings lines = text_split(pool, text, "\n");
    assignments all = ini_parse(pool, &lines, "=");
    const char *profile = toml_value(pool, &all, "", "profile");
    const char *provider = NULL;
    for (size_t i = 0; profile && !provider && i < COUNT(quotes); i++)
        provider = toml_value(pool, &all,
                              pool_format(pool, "profiles.%s%s%s", quotes[i], profile, quotes[i]),
                              provider_key);
    if (!provider)
        provider = toml_value(pool, &all, "", provider_key);
    if (provider && !streq(provider, "openai"))
        return provider_key;
    return is_another_url(toml_value(pool, &all, "", url_key), vendor) ? url_key : NULL;
}

/* The text from AT, where an object opens, to where it closes. */
static const char *json_object_at(struct pool *pool, const char *at)
{
    size_t length = 0;
    for (int depth = 0; at[length] && (depth > 0 || length == 0); length++)
        depth += (at[length] == '{') - (at[length] == '}');
    return pool_copy_n(pool, at, length);
}

/* Each of its providers is named by a word in its vendor's URL. */
static const char *search_opencode(struct pool *pool, const struct client *client, const char *text,
                                   const char *vendor)
{
    static const char *const providers[] = {"anthropic", "openai", "google"};
    static const char url_key[] = "baseURL";
    (void)client;
    array_each(provider, providers) {
        const char *quoted = pool_format(pool, "\"%s\"", *provider);
        for (const char *at = text; strstr(vendor, *provider) && (at = strstr(at, quoted));) {
            at += strlen(quoted);
            at += strspn(at, ": \t\r\n");
            if (*at != '{')
                continue;
            const char *object = json_object_at(pool, at);
            const char *url = json_value(pool, object, url_key);
            if (is_another_url(url, vendor) && !starts_with(url, pool_format(pool, "%s/", vendor)))
                return url_key;
            at += strlen(object);
        }
    }
    return NULL;
}

static const char *search_aider(struct pool *pool, const struct client *client, const char *text,
                                const char *vendor)
{
    static const char url_key[] = "openai-api-base";
    (void)client;
    strings lines = text_split(pool, text, "\n");
    assignments all = ini_parse(pool, &lines, ":");
    return is_another_url(toml_value(pool, &all, "", url_key), vendor) ? url_key : NULL;
}

static const struct client clients[] = {
    {
        .name = "claude-code",
        .switches = {"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX",
                     "CLAUDE_CODE_USE_FOUNDRY"},
        .dir_variable = "CLAUDE_CONFIG_DIR",
        .dir_in_home = ".claude",
        .files = {"settings.json"},
        .search = search_claude_code,
    },
    {
        .name = "codex",
        .key_variable = "CODEX_API_KEY",
        .dir_variable = "CODEX_HOME",
        .dir_in_home = ".codex",
        .files = {"config.toml"},
        .search = search_codex,
    },
    {
        .name = "opencode",
        .dir_variable = "XDG_CONFIG_HOME",
        .dir_in_home = ".config",
        .files = {"opencode/opencode.json", "opencode/opencode.jsonc"},
        .has_version_in_url = true,
        .search = search_opencode,
    },
    {
        .name = "aider",
        .switches = {"AIDER_OPENAI_API_BASE"},
        .dir_variable = "HOME",
        .dir_in_home = ".",
        .files = {".aider.conf.yml"},
        .search = search_aider,
    },
};

const struct client *client_named(const char *name)
{
    array_each(client, clients) {
        if (streq(client->name, name))
            return client;
    }
    return NULL;
}

const char *client_find_switch(const char *const *environment, const char *const *names)
{
    while (*names && !is_on(environment_get(environment, *names)))
        names++;
    return *names;
}

static int search_file(struct pool *pool, const struct client *client, const char *path,
                       const char *vendor, const char **setting, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, path, MAX_SETTINGS_BYTES, &text) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES
                   ? 0
                   : fail_errno(err, "cannot tell which provider %s selects", path);
    size_t mark = starts_with(buf_text(&text), byte_order_mark) ? strlen(byte_order_mark) : 0;
    const char *key = client->search(&scratch, client, buf_text(&text) + mark, vendor);
    if (key)
        *setting = pool_format(pool, "%s in %s", key, path);
    return 0;
}

int client_find_provider(struct pool *pool, const struct client *client,
                         const char *const *environment, const char *home, const char *vendor,
                         const char **setting, struct error *err)
{
    const char *dir = environment_get(environment, client->dir_variable);
    if (!dir && home)
        dir = path_join(pool, home, client->dir_in_home);
    *setting = client_find_switch(environment, client->switches);
    for (const char *const *file = client->files; dir && *file && !*setting; file++) {
        if (search_file(pool, client, path_join(pool, dir, *file), vendor, setting, err) < 0)
            return -1;
    }
    return 0;
}
