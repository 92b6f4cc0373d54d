#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>

#include "launcher/modules/publish/publish.h"
#include "launcher/modules/publish/publisher.h"

enum {
    MAX_PORTS = 64
};

struct publish {
    published_ports ports;       /* from the key */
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
    if (!port.outside || !port.inside)
        return fail_input(input->err,
                          "%s: '%.64s' is not PORT or HOST_PORT:PORT, from 1 to 65535; only TCP "
                          "is published, and only on the host's loopback",
                          port.origin, text);
    list_each(earlier, publish->ports) {
        if (earlier->outside == port.outside && earlier->inside == port.inside)
            return 0;
        if (earlier->outside == port.outside)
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
        .help = "let the host's loopback reach a server inside",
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

/* Each port is an exit. That puts it in the report, and before every module's `check`. */
static int publish_adjust(void *self, struct context *context, struct error *err)
{
    const struct publish *publish = self;
    struct pool *pool = context->pool;
    (void)err;
    context->spec.accepts_connections = context->command != NULL;
    list_each(port, publish->ports)
        list_add(pool, context->spec.exits,
                 (struct exit){.kind = "port",
                               .to = pool_format(pool, "127.0.0.1:%u", port->outside),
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
                              "publishing; name L4:3 or L4:4 to open only this port",
                              port->origin);
        if (leads_to_proxy(&context->spec, port->inside))
            return fail_input(err, "%s: inside, port %u belongs to astbox's proxy", port->origin,
                              port->inside);
    }
    context_warn(context, "a page from a published port runs in your browser, with its network and "
                          "its cookies for localhost");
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
    return publisher_open(&request, &publish->publisher, err);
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
