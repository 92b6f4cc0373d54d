#include "launcher/cli/cli.h"
#include "launcher/core/library.h"
#include "launcher/engine/modules.h"

int request_profile(struct invocation *invocation, struct profile **profile)
{
    struct pool *pool = invocation->pool;
    const struct host *host = &invocation->host;
    struct error *err = &invocation->error;
    const char *name = option_value(invocation, OPTION_PROFILE);
    *profile = profile_new(pool, modules);
    if (library_load(pool, host, name ? name : LIBRARY_DEFAULT, *profile, err) < 0)
        return -1;
    list_each(given, invocation->options[OPTION_SETTING]) {
        if (profile_apply_flag(pool, host, *profile, given->origin, given->value, err) < 0)
            return -1;
    }
    if (invocation->amend_profile && invocation->amend_profile(invocation, *profile) < 0)
        return -1;
    return profile_configure(pool, host, *profile, err);
}
