/* The profile's `network` section, and the flags that add to it. */
#include "launcher/modules/egress/config.h"

int config_read_words(struct pool *pool, const struct node *node, bool (*valid)(const char *),
                      const char *wanted, strings *words, struct error *err)
{
    node_list items = node_items(node);
    strings read = {0};
    list_each(item, items) {
        if (node_expect_text(item, err) < 0)
            return -1;
        if (!valid(item->text))
            return fail_input(err, "%s: '%.80s' is not %s", item->origin, item->text, wanted);
        list_add(pool, read, item->text);
    }
    *words = read;
    return 0;
}

int config_read_destination(struct pool *pool, const char *text, struct destination *destination,
                            struct error *err)
{
    if (destination_parse(pool, text, destination))
        return 0;
    if (strchr(text, '/'))
        return fail_input(err, "'%.80s' is a URL or a range; give only HOST or HOST:PORT", text);
    if (strchr(text, ':') != strrchr(text, ':'))
        return fail_input(err,
                          "'%.80s': a sandbox has no IPv6; name the host, and pin that name to "
                          "the address with 'resolve'",
                          text);
    return fail_input(err,
                      "'%.80s' is not NAME, *.NAME or an IPv4 address, with an optional :PORT "
                      "from 1 to 65535",
                      text);
}

static void allow_once(struct pool *pool, struct egress_config *config, const char *host,
                       uint16_t port)
{
    list_each(earlier, config->allowed) {
        if (earlier->port == port && streq(earlier->host, host))
            return;
    }
    list_add(pool, config->allowed, (struct destination){host, port});
}

int config_add_allowed(struct pool *pool, struct egress_config *config, const char *text,
                       struct error *err)
{
    struct destination wanted;
    if (config_read_destination(pool, text, &wanted, err) < 0)
        return -1;
    if (wanted.port == 0)
        allow_once(pool, config, wanted.host, PORT_HTTP);
    allow_once(pool, config, wanted.host, wanted.port ? wanted.port : PORT_HTTPS);
    if (config->allowed.count > MAX_ALLOWED)
        return fail_input(err, "more than %d pairs of host and port are allowed", MAX_ALLOWED);
    return 0;
}

static int add_pin(struct pool *pool, struct egress_config *config, const char *host,
                   const char *address, struct error *err)
{
    struct destination name;
    union socket_address parsed;
    if (!destination_parse(pool, host, &name) || name.port || host_is_address(name.host, NULL))
        return fail_input(err, "'%.80s' is not NAME or *.NAME", host);
    if (!address_parse(address, 0, &parsed))
        return fail_input(err, "'%.80s' is not ADDRESS, IPV4:PORT or [IPV6]:PORT", address);
    if (config->pins.count == MAX_PINS)
        return fail_input(err, "more than %d names are pinned", MAX_PINS);
    list_add(pool, config->pins, (struct pin){name.host, pool_copy(pool, address)});
    return 0;
}

int config_read_pins(struct pool *pool, struct egress_config *config, const struct node *pins,
                     struct error *err)
{
    if (node_expect_map(pins, NULL, err) < 0)
        return -1;
    list_each(pin, pins->children) {
        if (node_expect_text(pin, err) < 0)
            return -1;
        if (add_pin(pool, config, pin->key, pin->text, err) < 0)
            return fail_within(err, "%s", pin->origin);
    }
    return 0;
}

int config_add_resolve(struct pool *pool, struct egress_config *config, const char *value,
                       struct error *err)
{
    const char *equals = strchr(value, '=');
    if (!equals)
        return fail_input(err, "--resolve: '%.80s' is not HOST=ADDRESS", value);
    const char *host = pool_copy_n(pool, value, (size_t)(equals - value));
    return add_pin(pool, config, host, equals + 1, err) < 0 ? fail_within(err, "--resolve") : 0;
}
