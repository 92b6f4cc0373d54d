/* A file of the user's settings, in each format, and a variable that names a mirror. */
#include "common/secret.h"
#include "common/text.h"
#include "programs/settings/filter.h"
#include "programs/settings/logins.h"
#include "tests/fuzz/fuzz.h"

static const char *place(void *data, const char *path)
{
    (void)data;
    return strlen(path) % 2 ? "/ca.pem" : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const kinds[][2] = {
        {"npm", "flat"}, {"pip", "ini"},    {"yarn1", "spaced"}, {"cargo", "toml"},
        {"uv", "toml"},  {"conda", "yaml"}, {"yarn", "yaml"},    {"readline", "inputrc"},
    };
    static const char *const environment[] = {"A=a.example", "A_TOKEN=hidden", NULL};
    SCOPED(pool_free) struct pool pool = {0};
    const struct buf text = {pool_copy_n(&pool, (const char *)data, size), size, size + 1};
    const struct settings_filter filter = {&pool, environment, place, NULL};
    array_each(kind, kinds) {
        SCOPED(buf_free) struct buf kept = {0};
        (void)settings_filter_file(&filter, (*kind)[0], (*kind)[1], &text, &kept);
    }
    require(!secret_find_login(logins_remove(&pool, text.data), &(size_t){0}));
    return 0;
}
