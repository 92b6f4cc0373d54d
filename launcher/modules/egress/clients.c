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

static const struct client clients[] = {
    {
        .name = "claude-code",
        .switches = {"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX",
                     "CLAUDE_CODE_USE_FOUNDRY"},
        .dir_variable = "CLAUDE_CONFIG_DIR",
        .dir_in_home = ".claude",
        .file = "settings.json",
        .search = search_claude_code,
    },
    {
        .name = "codex",
        .key_variable = "CODEX_API_KEY",
        .dir_variable = "CODEX_HOME",
        .dir_in_home = ".codex",
        .file = "config.toml",
        .search = search_codex,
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

int client_find_provider(struct pool *pool, const struct client *client,
                         const char *const *environment, const char *home, const char *vendor,
                         const char **setting, struct error *err)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    const char *dir = environment_get(environment, client->dir_variable);
    if (!dir && home)
        dir = path_join(&scratch, home, client->dir_in_home);
    *setting = client_find_switch(environment, client->switches);
    if (*setting || !dir)
        return 0;
    const char *path = path_join(&scratch, dir, client->file);
    if (file_read(AT_FDCWD, path, MAX_SETTINGS_BYTES, &text) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES
                   ? 0
                   : fail_errno(err, "cannot tell which provider %s selects", path);
    const char *key = client->search(&scratch, client, buf_text(&text), vendor);
    if (key)
        *setting = pool_format(pool, "%s in %s", key, path);
    return 0;
}
