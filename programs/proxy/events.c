#include "programs/proxy/events.h"

#include <resolv.h>
#include <stdio.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/clock.h"

static void send_event(struct proxy_message *message, const char *host, const char *text)
{
    message->at_ns = clock_ns(CLOCK_MONOTONIC);
    (void)snprintf(message->host, sizeof message->host, "%s", host);
    (void)snprintf(message->text, sizeof message->text, "%s", text);
    if (channel_send(HELPER_CHANNEL, message, sizeof *message) < 0)
        _exit(0);
}

/* A client asks for both kinds of address, one after the other, and that is one lookup. */
static bool is_second_half(struct lookup *last, const char *name, unsigned type)
{
    bool pairs = ((type == ns_t_a && last->type == ns_t_aaaa) ||
                  (type == ns_t_aaaa && last->type == ns_t_a)) &&
                 streq(name, last->name);
    last->type = pairs ? ns_t_invalid : type;
    (void)snprintf(last->name, sizeof last->name, "%.*s", HOST_SIZE - 1, name);
    return pairs;
}

void events_send_lookup(struct proxy *proxy, const uint8_t *answer, size_t length)
{
    if (length <= NS_HFIXEDSZ)
        return;
    struct proxy_message message = {.kind = PROXY_LOOKUP};
    const uint8_t *question = answer + NS_HFIXEDSZ;
    int used =
        dn_expand(answer, answer + length, question, message.subject, sizeof message.subject);
    if (used < 0 || NS_HFIXEDSZ + (size_t)used + NS_QFIXEDSZ > length)
        return;
    unsigned type = (unsigned)question[used] << 8 | question[used + 1];
    bool denied = (answer[3] & 0xf) == ns_r_nxdomain;
    if (is_second_half(&proxy->last_lookup, message.subject, type) ||
        !(denied || proxy->policy.reports_allowed))
        return;
    message.id = denied;
    /* What was asked for may be no host's name at all, so it travels as the subject. */
    send_event(&message, "localhost", denied ? NOT_ON_THE_LIST : "");
}

static struct proxy_message describe(enum proxy_message_kind kind,
                                     const struct connection *connection, const char *path)
{
    struct proxy_message message = {.kind = kind, .port = connection->to.port};
    char port[sizeof ":65535"] = "";
    if (message.port != PORT_HTTP && message.port != PORT_HTTPS)
        (void)snprintf(port, sizeof port, ":%u", message.port);
    int length = snprintf(message.subject, sizeof message.subject, "%s %s%s%s",
                          llhttp_method_name(connection->request.parser.method), connection->host,
                          port, path);
    if (length >= (int)sizeof message.subject)
        memcpy(message.subject + sizeof message.subject - sizeof "...", "...", sizeof "...");
    return message;
}

void events_send_request(const struct connection *connection, const char *path)
{
    const struct egress_config *config = &connection->proxy->policy.config;
    if (!connection->proxy->policy.reports_allowed)
        return;
    bool uses_secret = connection->credential && !policy_replays(config, connection->to);
    struct proxy_message message = describe(PROXY_REQUEST, connection, path);
    message.id =
        uses_secret ? (uint32_t)(connection->credential->route - config->routes.items) : UINT32_MAX;
    SCOPED(pool_free) struct pool pool = {0};
    const struct rule *rule = connection->exchange.allowed_by;
    send_event(&message, connection->host,
               rule ? pool_format(&pool, "allowed by the rule at %s", rule->name) : "");
}

void events_send_refusal(const struct connection *connection, const char *path, const char *text)
{
    struct proxy_message message = describe(PROXY_DENIED_REQUEST, connection, path);
    send_event(&message, connection->host, text);
}
