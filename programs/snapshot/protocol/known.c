#include "programs/snapshot/protocol/known.h"

#include "common/text.h"

/* These are matched in any letter case. */
static const char *const variables[] = {
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS",
    "PIP_TRUSTED_HOST",
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "NPM_CONFIG_REGISTRY",
    "COREPACK_NPM_REGISTRY",
    "YARN_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
    "CARGO_REGISTRY_DEFAULT",
    "CARGO_REGISTRIES_*_INDEX",
    "CARGO_REGISTRIES_*_PROTOCOL",
    "GOPROXY",
    "GOSUMDB",
    "GONOPROXY",
    "GONOSUMDB",
    "GOPRIVATE",
    NULL,
};
static const char *const npm_keys[] = {"registry", "@*:registry", NULL};
static const char *const cargo_keys[] = {
    "source.*.replace-with", "source.*.registry", "registries.*.index",
    "registries.*.protocol", "registry.default",  NULL,
};

static bool key_matches(const char *entry, const char *const *patterns)
{
    SCOPED(pool_free) struct pool pool = {0};
    return text_matches(pool_copy_n(&pool, entry, strcspn(entry, "= ")), patterns);
}

bool is_known_variable(const char *entry)
{
    return key_matches(entry, variables) && entry[strcspn(entry, "= ")] == '=';
}

bool is_known_line(const char *path, const char *line)
{
    return (streq(path, NPM_FILE) && key_matches(line, npm_keys)) ||
           (streq(path, CARGO_FILE) && key_matches(line, cargo_keys));
}
