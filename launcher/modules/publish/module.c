#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>

#include "launcher/core/advice.h"
#include "launcher/modules/publish/publish.h"
#include "launcher/modules/publish/publisher.h"

enum {
    MAX_PORTS = 64
};

struct publish {
    published_ports ports;       /* from the key */
    size_t first_exit;           /* theirs are in order among the spec's */
    struct publisher *publisher; /* from `prove` on, if there is a command */
};

/* Returns 0 if it is no port. */
static uint16_t parse_number(const char *text, size_t length)
{
    bool is_number =
        length > 0 && length <= strlen("65535") && strspn(text, "0123456789") == length;
    unsigned long port = is_number ? strtoul(text, NULL, 10) : 0;
    return port <= UINT16_MAX ? (uint16_t)port : 0;
}

static int parse_port(void *self, const struct key_input *input)
{
    struct publish *publish = self;
    const char *text = input->node->text;
    size_t length = strcspn(text, ":");
    const char *inside = text[length] ? text + length + 1 : text;
    struct published_port port = {parse_number(text, length), parse_number(inside, strlen(inside)),
                                  input->node->origin};
    if ((!port.outside && !starts_with(text, "0:")) || !port.inside)
        return fail_input(
            input->err,
            "%s: '%.64s' is not PORT or HOST_PORT:PORT, from 1 to 65535, or 0:PORT "
            "for any free one; only TCP is published, and only on the host's loopback",
            port.origin, text);
    list_each(earlier, publish->ports) {
        if (earlier->outside == port.outside && earlier->inside == port.inside)
            return 0;
        if (earlier->outside == port.outside && port.outside)
            return fail_input(input->err,
                              "%s: the host's port %u already leads to port %u, from %s",
                              port.origin, port.outside, earlier->inside, earlier->origin);
    }
    if (publish->ports.count == MAX_PORTS)
        return fail_input(input->err, "%s: at most %d ports can be published", port.origin,
                          MAX_PORTS);
    list_add(input->pool, publish->ports, port);
    return 0;
}

static const struct key keys[] = {
    {
        .name = "publish",
        .flag = "--publish",
        .argument = "[HOST_PORT:]PORT",
        .help = "let the host's loopback reach a server inside; 0 picks a free port",
        .form = KEY_LIST,
        .parse = parse_port,
    },
    {0},
};

static bool publish_select(void *self, struct context *context)
{
    const struct publish *publish = self;
    (void)context;
    return publish->ports.count > 0;
}

static const char *address_of(struct pool *pool, const struct published_port *port)
{
    return pool_format(pool, "127.0.0.1:%u", port->outside);
}

/* Each port is an exit. That puts it in the report, and before every module's `check`. */
static int publish_adjust(void *self, struct context *context, struct error *err)
{
    struct publish *publish = self;
    struct pool *pool = context->pool;
    (void)err;
    publish->first_exit = context->spec.exits.count;
    context->spec.accepts_connections = context->command != NULL;
    list_each(port, publish->ports)
        list_add(pool, context->spec.exits,
                 (struct exit){.kind = "port",
                               .to = address_of(pool, port),
                               .name = pool_format(pool, "%u", port->inside)});
    return 0;
}

/* Through such a port, any program on the host could use the run's credentials. */
static bool leads_to_proxy(const struct spec *spec, uint16_t port)
{
    list_each(listener, spec->listeners) {
        if (listener->port == port &&
            (listener->address == INADDR_LOOPBACK || listener->address == INADDR_ANY))
            return true;
    }
    return false;
}

static int publish_check(void *self, struct context *context, struct error *err)
{
    const struct publish *publish = self;
    bool has_own_network = context->spec.namespaces & CLONE_NEWNET;
    list_each(port, publish->ports) {
        if (!has_own_network && context->host->why_no_namespaces)
            return fail(err, "%s: a port cannot be published here: %s", port->origin,
                        context->host->why_no_namespaces);
        if (!has_own_network)
            return fail_input(err,
                              "%s: this target shares the host's network, where a server needs no "
                              "publishing; to open only this port, %s",
                              port->origin,
                              advice_level(context->pool, context->profile, LAYER_NETWORK, 4));
        if (leads_to_proxy(&context->spec, port->inside))
            return fail_input(err, "%s: inside, port %u belongs to astbox's proxy", port->origin,
                              port->inside);
    }
    context_warn(context, "a page from a published port runs in your browser, with its network and "
                          "its cookies for localhost");
    return 0;
}

/* Tells the user, the report and `astbox ps` where the ports are. */
static int announce(const struct publish *publish, struct context *context, struct error *err)
{
    struct pool *pool = context->pool;
    run_ports ports = {0};
    list_each(port, publish->ports) {
        struct exit *way = &context->spec.exits.items[publish->first_exit + ports.count];
        const char *address = address_of(pool, port);
        if (!streq(way->to, address))
            list_add(pool, context->notices,
                     pool_format(pool, "port %u is published at %s", port->inside, address));
        way->to = address;
        list_add(pool, ports, (struct run_port){port->outside, port->inside});
    }
    if (run_dir_write_ports(&context->run_dir, &ports) < 0)
        return fail_errno(err, "cannot write in %s", context->run_dir.path);
    return 0;
}

/* Listening starts after init was forked, so that it inherits no listener, and before the verdict,
 * so that a port in use refuses the run. */
static int publish_prove(void *self, struct context *context, struct error *err)
{
    struct publish *publish = self;
    if (!context->spec.accepts_connections)
        return 0;
    struct publisher_request request = {
        .pool = context->pool,
        .loop = context->loop,
        .ports = &publish->ports,
        .channel = sandbox_call(context->sandbox, connect),
        .sink = context_sink(context),
    };
    if (request.channel < 0)
        return fail_errno(err, "cannot open a channel for the published ports");
    if (publisher_open(&request, &publish->publisher, err) < 0)
        return -1;
    return announce(publish, context, err);
}

static void publish_contain(void *self, struct context *context, enum containment action)
{
    struct publish *publish = self;
    (void)context;
    if (action == CONTAINMENT_REVOKE)
        publisher_close(&publish->publisher);
}

static void publish_release(void *self, struct context *context)
{
    struct publish *publish = self;
    if (publish->publisher && context->outcome.reason == REASON_EXIT)
        publisher_drain(publish->publisher);
    publisher_close(&publish->publisher);
}

const struct module publish_module = {
    .name = "publish",
    .size = sizeof(struct publish),
    .keys = keys,
    .select = publish_select,
    .adjust = publish_adjust,
    .check = publish_check,
    .prove = publish_prove,
    .contain = publish_contain,
    .release = publish_release,
};
