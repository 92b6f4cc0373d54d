#include <unistd.h>

#include "launcher/cli/cli.h"
#include "launcher/profile/library.h"

static void append(struct pool *pool, setting_list *list, const setting_list *more)
{
    list_each(setting, *more)
        list_add(pool, *list, *setting);
}

static int add_exits(struct invocation *invocation, struct profile *profile)
{
    static const struct {
        enum option_id option;
        int (*add)(struct pool *pool, struct egress_config *config, const char *value,
                   struct error *err);
    } readers[] = {
        {OPTION_ALLOW, egress_allow},
        {OPTION_RESOLVE, egress_resolve},
        {OPTION_CREDENTIAL, egress_credential},
    };
    array_each(reader, readers) {
        list_each(given, invocation->options[reader->option]) {
            if (reader->add(invocation->pool, &profile->exits, given->value, &invocation->error) <
                0)
                return -1;
        }
    }
    if (option_given(invocation, OPTION_ALLOW))
        profile->hosts_origin = "--allow";
    return egress_resolve_gateways(invocation->pool, &profile->exits, (const char *const *)environ,
                                   invocation->host.home, &invocation->error);
}

static int request_reach(struct invocation *invocation, struct reach_config *config)
{
    reach_reader *const readers[] = {reach_add_port, reach_add_device, reach_set_home};
    for (size_t i = 0; i < COUNT(readers); i++) {
        list_each(flag, invocation->options[OPTION_PUBLISH + i]) {
            struct reach_setting setting = {flag->value, flag->origin};
            if (readers[i](invocation->pool, config, setting, &invocation->error) < 0)
                return -1;
        }
    }
    return 0;
}

static int request_limits(struct invocation *invocation, struct limits *limits)
{
    struct error *err = &invocation->error;
    for (int limit = LIMIT_MEMORY; limit <= LIMIT_TIME; limit++) {
        list_each(flag, invocation->options[OPTION_MEMORY + limit]) {
            if (limits_set(limits, limit, flag->value, flag->origin, err) < 0)
                return -1;
        }
    }
    const char *parent = option_value(invocation, OPTION_CGROUP_PARENT);
    return parent ? limits_set_parent(limits, parent, err) : 0;
}

int request_profile(struct invocation *invocation, struct profile *profile)
{
    struct pool *pool = invocation->pool;
    struct error *err = &invocation->error;
    const setting_list *options = invocation->options;
    *profile = profile_empty();

    const char *name = option_value(invocation, OPTION_PROFILE);
    if (library_load(pool, &invocation->host, name ? name : LIBRARY_DEFAULT, profile, err) < 0)
        return -1;
    list_each(target, options[OPTION_TARGET]) {
        if (profile_set_target(profile, *target, err) < 0)
            return -1;
    }
    list_each(variable, options[OPTION_ENV]) {
        if (profile_add_variable(pool, profile, *variable, err) < 0)
            return -1;
    }
    if (request_limits(invocation, &profile->limits) < 0 ||
        request_reach(invocation, &profile->reach) < 0)
        return -1;

    profile->reach.clipboard |= option_given(invocation, OPTION_CLIPBOARD);
    profile->exact |= option_given(invocation, OPTION_EXACT);
    profile->no_exits |= option_given(invocation, OPTION_NO_EXITS) || profile->aisi.no_exits;
    profile->wide_workspace = option_given(invocation, OPTION_WIDE_WORKSPACE);
    profile->workspace = option_value(invocation, OPTION_WORKSPACE);
    if (option_given(invocation, OPTION_ROOTFS))
        profile->rootfs = options[OPTION_ROOTFS].items[0];
    append(pool, &profile->read, &options[OPTION_READ]);
    append(pool, &profile->write, &options[OPTION_WRITE]);
    append(pool, &profile->hide, &options[OPTION_HIDE]);
    append(pool, &profile->tools, &options[OPTION_TOOL]);
    return add_exits(invocation, profile) < 0 ? -1 : request_snapshot(invocation, profile);
}
