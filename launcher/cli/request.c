#include "launcher/cli/project.h"
#include "launcher/engine/modules.h"

static int gather_profiles(struct invocation *invocation, struct library *library,
                           struct profile *profile)
{
    struct error *err = &invocation->error;
    const char *first = invocation->first_profile;
    if (!first && !option_given(invocation, OPTION_PROFILE))
        first = LIBRARY_DEFAULT;
    if ((first && library_add(library, first, err) < 0) ||
        project_add(invocation, library, profile) < 0)
        return -1;
    list_each(given, invocation->options[OPTION_PROFILE]) {
        if (library_add(library, given->value, err) < 0)
            return -1;
    }
    return 0;
}

/* A later command, in another directory, may write a profile that extends these. */
static void note_request(const struct invocation *invocation, struct profile *profile)
{
    const struct host *host = &invocation->host;
    if (invocation->first_profile)
        list_add(invocation->pool, profile->references, invocation->first_profile);
    list_each(given, invocation->options[OPTION_PROFILE]) {
        bool is_file = host->current_dir && library_is_file(given->value);
        list_add(invocation->pool, profile->references,
                 is_file
                     ? host_profile_path(invocation->pool, host, host->current_dir, given->value)
                     : given->value);
    }
    if (profile->references.count == 0)
        list_add(invocation->pool, profile->references, LIBRARY_DEFAULT);
    profile->flags = invocation->options[OPTION_SETTING];
}

int request_profile(struct invocation *invocation, struct profile **profile)
{
    struct pool *pool = invocation->pool;
    const struct host *host = &invocation->host;
    struct error *err = &invocation->error;
    struct library library = {.pool = pool, .host = host};
    *profile = profile_new(pool, modules);
    if (gather_profiles(invocation, &library, *profile) < 0 ||
        library_apply(&library, *profile, err) < 0)
        return -1;
    list_each(given, invocation->options[OPTION_SETTING]) {
        if (profile_apply_flag(pool, host, *profile, given->origin, given->value, err) < 0)
            return -1;
    }
    note_request(invocation, *profile);
    if (invocation->amend_profile && invocation->amend_profile(invocation, *profile) < 0)
        return -1;
    return profile_configure(pool, host, *profile, err);
}
