/* What the tests of launcher/modules/egress and programs/proxy share. */
#pragma once

#include <stdlib.h>

#include "launcher/modules/egress/config.h"
#include "launcher/modules/egress/internal.h"
#include "tests/unit/unit.h"

static inline int read_yaml(struct pool *pool, struct egress_config *config, const char *yaml,
                            struct error *err)
{
    static const struct host host = {.home = "/home/me"};
    static const struct module *const only_egress[] = {&egress_module, NULL};
    struct profile *profile = profile_new(pool, only_egress);
    struct egress *egress = profile_module(profile, &egress_module);
    struct node root;
    egress->config = *config;
    if (setenv("PATH", "/bin:/usr/bin", 1) < 0 ||
        document_parse(pool, "p.yaml", yaml, strlen(yaml), &root, err) < 0 ||
        profile_apply(pool, &host, profile, &root, "/profiles", err) < 0)
        return -1;
    *config = egress->config;
    return 0;
}

static inline struct egress_config config_of(struct pool *pool, const char *yaml)
{
    struct egress_config config = {0};
    struct error err = {0};
    read_yaml(pool, &config, yaml, &err);
    assert_string_equal(err.text, "");
    return config;
}

static inline void assert_mentions(const char *text, const char *part)
{
    assert_string_equal(strstr(text, part) ? part : text, part);
}
