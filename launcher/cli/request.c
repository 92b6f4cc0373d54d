#include "launcher/cli/cli.h"
#include "launcher/core/library.h"
#include "launcher/engine/modules.h"

static int gather_profiles(struct invocation *invocation, struct library *library)
{
    struct error *err = &invocation->error;
    if (!invocation->first_profile && !option_given(invocation, OPTION_PROFILE))
        return library_add(library, LIBRARY_DEFAULT, err);
    if (invocation->first_profile &&
        library_add_source(library, invocation->first_profile, err) < 0)
        return -1;
    list_each(given, invocation->options[OPTION_PROFILE]) {
        if (library_add(library, given->value, err) < 0)
            return -1;
    }
    return 0;
}

int request_profile(struct invocation *invocation, struct profile **profile)
{
    struct pool *pool = invocation->pool;
    const struct host *host = &invocation->host;
    struct error *err = &invocation->error;
    struct library library = {.pool = pool, .host = host};
    *profile = profile_new(pool, modules);
    if (gather_profiles(invocation, &library) < 0 || library_apply(&library, *profile, err) < 0)
        return -1;
    list_each(given, invocation->options[OPTION_SETTING]) {
        if (profile_apply_flag(pool, host, *profile, given->origin, given->value, err) < 0)
            return -1;
    }
    if (invocation->amend_profile && invocation->amend_profile(invocation, *profile) < 0)
        return -1;
    return profile_configure(pool, host, *profile, err);
}
