#include "launcher/core/advice.h"

#include "common/buf.h"

const char *advice_target(struct pool *pool, const struct profile *profile,
                          const struct fingerprint *changes)
{
    struct fingerprint target = fingerprint_blank();
    bool replaces = false;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        const char *origin = profile->target_origin[layer];
        if (origin && streq(origin, "--target")) {
            target.strength[layer] = profile->target.strength[layer];
            replaces = true;
        }
    }
    fingerprint_override(&target, changes);
    return pool_format(pool, "use -t %s%s", fingerprint_format_target(&target).text,
                       replaces ? " instead" : "");
}

const char *advice_level(struct pool *pool, const struct profile *profile, enum layer layer,
                         int level)
{
    struct fingerprint changes = fingerprint_blank();
    changes.strength[layer] = level;
    return advice_target(pool, profile, &changes);
}

const char *advice_for_exit(struct pool *pool, const struct profile *profile, int network,
                            int actions)
{
    /* AISI's N2 goes with the target that named it. */
    if (profile->no_exits && !profile->aisi.no_exits)
        return advice_without_exits(pool, profile);
    struct fingerprint changes = fingerprint_blank();
    changes.strength[LAYER_NETWORK] = network;
    if (profile_firm_level(profile, LAYER_ACTIONS) > actions)
        changes.strength[LAYER_ACTIONS] = actions;
    return advice_target(pool, profile, &changes);
}

const char *advice_without_exits(struct pool *pool, const struct profile *profile)
{
    static const char *const exits[] = {"--allow",      "--ask",    "--clipboard",
                                        "--credential", "--device", "--publish"};
    SCOPED(buf_free) struct buf given = {0};
    array_each(name, exits) {
        bool is_given = false;
        list_each(flag, profile->flags)
            is_given |= streq(flag->origin, *name);
        if (is_given)
            buf_format(&given, "%s%s", given.length ? " and " : "", *name);
    }
    int network = profile->target.strength[LAYER_NETWORK];
    if (network == 0 || network == 1)
        return pool_format(pool, "%s%s%s", advice_level(pool, profile, LAYER_NETWORK, 4),
                           given.length ? ", and leave out " : "", buf_text(&given));
    if (given.length > 0)
        return pool_format(pool, "leave out %s", buf_text(&given));
    return profile->project ? "remove it or, if astbox.yaml opens it, use --no-project"
                            : "remove it";
}
