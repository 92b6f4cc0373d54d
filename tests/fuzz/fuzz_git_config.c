/* Git's configuration. What astbox writes of it must say the same, and no more. */
#include "programs/git/targets.h"
#include "tests/fuzz/fuzz.h"

static void write_and_read(struct pool *pool, const struct git_setting *setting)
{
    SCOPED(buf_free) struct buf text = {0};
    git_settings again = {0};
    git_config_write(&text, setting);
    require(git_config_parse(pool, buf_text(&text), text.length, &again) && again.count == 1);
    require(streq(again.items->key, setting->key));
    require(!setting->value || streq(again.items->value, setting->value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    git_settings settings = {0};
    (void)git_config_parse(&pool, input_as_text(&pool, data, size), size, &settings);
    list_each(setting, settings) {
        (void)git_setting_is_inert(setting);
        (void)git_setting_targets(&pool, setting);
        write_and_read(&pool, setting);
        if (git_setting_redact(&pool, setting))
            require(!git_setting_is_secret(setting));
    }
    return 0;
}
