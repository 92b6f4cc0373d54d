#include "launcher/modules/egress/events.h"

void emit_connection(const struct event_sink *sink, struct destination to, bool denied,
                     const char *reason)
{
    SCOPED(pool_free) struct pool pool = {0};
    event_send(sink, &(struct event){EVENT_CONNECTION, denied, event_clock(),
                                     .subject = destination_format(&pool, to), .reason = reason});
}

/* The proxy shares the supervisor's clock, and is believed only as far as it is plausible. */
static int64_t time_of(const struct proxy_message *message)
{
    const int64_t longest_delay = INT64_C(60000000000);
    int64_t now = event_clock();
    return message->at_ns <= now && message->at_ns >= now - longest_delay ? message->at_ns : now;
}

/* The text of a refusal repeats "METHOD PATH: ", unless it names a ref of a push instead. */
static const char *reason_for_request(const struct proxy_message *message)
{
    const char *rest = strstr(message->text, ": ");
    size_t method = strcspn(message->subject, " ");
    return rest && strncmp(message->text, message->subject, method) == 0 ? rest + strlen(": ")
                                                                         : message->text;
}

void emit_proxy_message(const struct event_sink *sink, const struct egress_config *config,
                        const struct proxy_message *message)
{
    /* A name that was refused comes as PROXY_LOOKUP too. */
    if (message->kind == PROXY_DIAL || (message->kind == PROXY_DENIED_HOST && message->port == 0))
        return;
    SCOPED(pool_free) struct pool pool = {0};
    struct event event = {
        .kind = EVENT_CONNECTION,
        .denied = true,
        .at_ns = time_of(message),
        .subject =
            message->subject[0]
                ? message->subject
                : destination_format(&pool, (struct destination){message->host, message->port}),
        .reason = message->text[0] ? message->text : NULL,
    };
    if (message->kind == PROXY_DENIED_HOST) {
        event.reason = NOT_ON_THE_LIST;
    } else if (message->kind == PROXY_DENIED_REQUEST && message->subject[0]) {
        event.kind = EVENT_REQUEST;
        event.reason = reason_for_request(message);
    } else if (message->kind == PROXY_LOOKUP) {
        event.kind = EVENT_LOOKUP;
        event.denied = message->id != 0;
    } else if (message->kind == PROXY_REQUEST) {
        event.kind = EVENT_REQUEST;
        event.denied = false;
    } else if (message->kind != PROXY_DENIED_REQUEST) {
        return;
    }
    event_send(sink, &event);

    if (message->kind == PROXY_REQUEST && message->id < config->routes.count)
        event_send(sink, &(struct event){EVENT_CREDENTIAL, false, event.at_ns,
                                         .subject = config->routes.items[message->id].name,
                                         .reason = event.subject});
}
