/* astbox-merge. The command's copy of a configuration lacks the host's secrets and its later
 * changes, so only the settings that the command changed may land. */
#include <fcntl.h>

#include "common/path.h"
#include "programs/git/edit.h"
#include "programs/stage/protocol/files.h"
#include "programs/undo/protocol.h"

enum {
    MAX_SETTINGS = 10000 /* comparing them takes the square of this */
};

struct version {
    const char *text;
    git_settings settings;
};

static bool read_version(struct pool *pool, const char *path, struct version *version)
{
    SCOPED_PLACE place = PLACE_UNSET;
    SCOPED(buf_free) struct buf text = {0};
    struct stat status;
    if (place_open(AT_FDCWD, path, &place) < 0 || place_stat(place, &status) < 0 ||
        (status.st_mode &&
         (!S_ISREG(status.st_mode) || place_read(place, GIT_CONFIG_MAX_BYTES, &text) < 0)))
        return false;
    version->text = pool_copy(pool, buf_text(&text));
    return strlen(version->text) == text.length &&
           git_config_parse(pool, version->text, text.length, &version->settings) &&
           version->settings.count <= MAX_SETTINGS;
}

/* Gives a setting of the host's as the command would have seen it. Returns false if it was hidden.
 */
static bool as_shown(struct pool *pool, const struct version *base, struct git_setting *setting)
{
    return git_settings_contain(&base->settings, setting) || !git_setting_is_secret(setting) ||
           git_setting_redact(pool, setting);
}

static bool has_key(const git_settings *settings, const char *key)
{
    list_each(setting, *settings) {
        if (streq(setting->key, key))
            return true;
    }
    return false;
}

static bool merge(struct pool *pool, const struct merge_request *request, struct buf *out)
{
    const struct journal_hold *hold = request->hold;
    const char *base_path =
        path_join(pool, request->data, journal_name(JOURNAL_BASE, hold->object).text);
    const char *held_path =
        path_join(pool, request->data, journal_name(JOURNAL_HELD, hold->object).text);
    struct version base = {0};
    struct version held = {0};
    struct version host = {0};
    if (!read_version(pool, base_path, &base) || !read_version(pool, held_path, &held) ||
        !read_version(pool, hold->path, &host))
        return false;
    git_settings added = {0};
    list_each(setting, held.settings) {
        if (!git_settings_contain(&base.settings, setting) &&
            !git_settings_contain(&host.settings, setting))
            list_add(pool, added, *setting);
    }
    git_settings removed = {0};
    list_each(setting, host.settings) {
        struct git_setting shown = *setting;
        if (!as_shown(pool, &base, &shown) || git_settings_contain(&held.settings, &shown))
            continue;
        bool is_users = !git_settings_contain(&base.settings, &shown);
        if (is_users && !has_key(&added, setting->key))
            continue;
        if (is_users && !request->overwrites)
            return false;
        list_add(pool, removed, *setting);
    }
    return git_config_edit(pool, host.text, &removed, &added, out);
}

int config_merge_main(void *data, int channel)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf merged = {0};
    const char *text = merge(&pool, data, &merged) ? buf_text(&merged) : NULL;
    SCOPED_CODEC encoder = {0};
    codec_text(&encoder, &text);
    return codec_send(&encoder, channel, -1) < 0;
}
