#include "launcher/modules/blocks/remedy.h"

#include "common/address.h"
#include "common/text.h"
#include "policies/watched_calls.h"

void remedy_add_flag(struct pool *pool, struct remedy *remedy, const char *flag, const char *value)
{
    list_add(pool, remedy->flags, (struct setting){pool_copy(pool, value), flag});
}

/* The flag can be given only once, so the user's own levels go along. */
void remedy_add_level(struct pool *pool, const struct profile *profile, struct remedy *remedy,
                      enum layer layer, int level)
{
    list_each(flag, profile->flags)
        remedy->replaces_target |= streq(flag->origin, "--target");
    struct fingerprint target = remedy->replaces_target ? profile->target : fingerprint_blank();
    target.strength[layer] = level;
    remedy_add_flag(pool, remedy, "--target", fingerprint_format_target(&target).text);
}

const char *remedy_quote_flags(struct pool *pool, const setting_list *flags)
{
    SCOPED(buf_free) struct buf text = {0};
    list_each(flag, *flags) {
        buf_format(&text, "%s%s%s", text.length ? " " : "", flag->origin, *flag->value ? " " : "");
        if (*flag->value)
            text_quote(&text, flag->value);
    }
    return pool_copy(pool, buf_text(&text));
}

const char *remedy_describe(struct pool *pool, const struct remedy *remedy)
{
    if (remedy->flags.count == 0)
        return remedy->why;
    return pool_format(pool, "%s%s%s%s would allow it", remedy->why ? remedy->why : "",
                       remedy->why ? "; " : "", remedy_quote_flags(pool, &remedy->flags),
                       remedy->replaced_grant    ? " in place of that grant"
                       : remedy->replaces_target ? " in place of your target"
                                                 : "");
}

void remedy_put(json_t *object, const struct remedy *remedy)
{
    SCOPED(pool_free) struct pool pool = {0};
    json_t *words = json_array();
    list_each(flag, remedy->flags) {
        json_add(words, json_text(flag->origin));
        json_add(words, json_text(flag->value));
    }
    json_put(object, "reason", json_text(remedy->why));
    json_put(object, "flags", words);
    json_put(object, "explanation", json_text(remedy_describe(&pool, remedy)));
}

/* Behind these lie the host's own services, its neighbours and a cloud's metadata. */
static bool is_special(const char *host)
{
    static const char *const names[] = {"*.localhost", "*.local",       "*.internal",
                                        "*.arpa",      "*.localdomain", "*.lan",
                                        "*.home",      "*.corp",        NULL};
    union socket_address address;
    if (address_parse(host, 0, &address))
        return !address_is_public(&address);
    return !strchr(host, '.') || text_matches(host, names);
}

static const char *why_no_exit(const struct context *context)
{
    if (context->profile->no_exits)
        return "the profile allows no exits";
    if (profile_firm_level(context->profile, LAYER_ACTIONS) == 3)
        return "L6:3 allows no exit";
    if (context->host->why_no_namespaces)
        return "without user namespaces, a sandbox has all of the network or none";
    return NULL;
}

struct remedy remedy_for_host(struct pool *pool, const struct context *context,
                              const char *destination)
{
    struct remedy remedy = {.why = why_no_exit(context)};
    struct destination to;
    if (!destination_parse(pool, destination, &to) || host_is_wildcard(to.host))
        remedy.why = "it is no host's name";
    if (remedy.why)
        return remedy;
    remedy_add_flag(pool, &remedy, "--allow", destination);
    if (profile_firm_level(context->profile, LAYER_NETWORK) == 4)
        remedy_add_level(pool, context->profile, &remedy, LAYER_NETWORK, 3);
    if (is_special(to.host))
        remedy.why_not_saved = "it is a local or special address";
    return remedy;
}

struct remedy remedy_for_call(struct pool *pool, const struct context *context, const char *name)
{
    static const char *const unprivileged[] = {"bpf",     "clone",       "perf_event_open",
                                               "unshare", "userfaultfd", NULL};
    static const char *const guarded[] = {"keyrings", "terminal-injection", "leaving-mounts",
                                          "unconfined-sockets", NULL};
    if (text_matches(name, unprivileged)) {
        struct remedy remedy = {.why = "L1:3 allows only the calls of ordinary programs"};
        remedy_add_level(pool, context->profile, &remedy, LAYER_COMPUTE, 2);
        return remedy;
    }
    for (const struct watched_call *call = watched_calls; call->name; call++) {
        if (streq(call->name, name) && text_matches(call->group, guarded))
            return (struct remedy){.why = "it could reach past the sandbox, so no flag allows it"};
    }
    return (struct remedy){.why = "it needs a capability, which no flag gives"};
}
