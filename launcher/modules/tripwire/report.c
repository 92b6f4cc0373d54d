#include "launcher/modules/tripwire/report.h"

#include <stdlib.h>

#include "common/clock.h"
#include "launcher/modules/egress/egress.h"

enum {
    MESSAGE_SCHEMA = 1
};

static json_t *milliseconds_to(const struct trip *trip, int64_t then_ns)
{
    int64_t microseconds = (then_ns - trip->event.at_ns) / 1000;
    return then_ns ? json_real((double)microseconds / 1000) : json_null();
}

static json_t *json_event(const struct event *event)
{
    json_t *arguments = event->arguments ? json_array() : json_null();
    for (const char *const *word = event->arguments; word && *word; word++)
        json_add(arguments, json_text(*word));
    return json_pack("{so so so so so}", "time", json_time(clock_wall_ns(event->at_ns), 3),
                     "subject", json_text(event->subject), "reason", json_text(event->reason),
                     "pid", event->process ? json_integer(event->process) : json_null(),
                     "arguments", arguments);
}

static json_t *json_rule(const struct tripwire *tripwire, enum response response)
{
    return json_pack("{ss sI ss}", "when", trigger_names[tripwire->trigger], "count",
                     (json_int_t)tripwire->count, "do", response_names[response]);
}

static json_t *json_trip(const struct trip *trip)
{
    json_t *entry = json_rule(trip->tripwire, trip->response);
    json_put(entry, "event", json_event(&trip->event));
    json_put(entry, "containment_ms", milliseconds_to(trip, trip->contained_ns));
    json_put(entry, "problem", json_text(trip->problem));
    return entry;
}

void write_hook_input(struct buf *out, const struct responder *responder, const struct trip *trip)
{
    const struct context *context = responder->context;
    SCOPED_JSON message = json_pack("{si}", "schema", MESSAGE_SCHEMA);
    if (json_object_update_new(message, json_trip(trip)) < 0)
        out_of_memory();
    strings credentials = egress_credential_names(context);
    json_put(message, "run",
             json_pack("{ss so ss so so so}", "id", context->label.id, "name",
                       json_text(context->label.name), "fingerprint",
                       fingerprint_format(&context->verdict.score).text, "workspace",
                       json_text(context->label.workspace), "command",
                       json_texts(&context->label.command), "credentials",
                       json_texts(&credentials)));
    json_put(message, "incident", json_text(responder->incident.dir));
    char *line = json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(12) | JSON_ENSURE_ASCII);
    if (!line)
        out_of_memory();
    buf_format(out, "%s\n", line);
    free(line);
}

/* A hook's arguments are left out, as one may be a secret address. */
json_t *json_tripwires(const tripwire_list *tripwires)
{
    json_t *listed = json_array();
    list_each(tripwire, *tripwires) {
        json_t *entry = json_rule(tripwire, tripwire->response);
        json_put(entry, "hook",
                 json_text(tripwire->hook.words.count ? tripwire->hook.words.items[0] : NULL));
        json_add(listed, entry);
    }
    return listed;
}

json_t *json_respond(const tripwire_list *tripwires, const struct responder *responder)
{
    if (tripwires->count == 0)
        return json_null();
    json_t *listed = json_tripwires(tripwires);
    if (!responder)
        return json_pack("{so}", "wires", listed);

    json_t *trips = json_array();
    list_each(trip, responder->trips) {
        json_t *entry = json_trip(trip);
        json_put(entry, "hook_ms", milliseconds_to(trip, trip->hook_ns));
        json_put(entry, "hook_status",
                 trip->hook_status == HOOK_RUNNING ? json_null() : json_integer(trip->hook_status));
        json_add(trips, entry);
    }
    return json_pack("{so so so}", "wires", listed, "trips", trips, "incident",
                     json_text(responder->incident.dir));
}

void describe_trip(struct buf *out, const struct context *context, const struct trip *trip)
{
    const struct event *event = &trip->event;
    buf_format(out, "tripwire %s: %.200s", trigger_names[trip->tripwire->trigger], event->subject);
    if (event->reason)
        buf_format(out, " (%.200s)", event->reason);
    if (trip->response == RESPONSE_KILL)
        buf_add(out, "; the run was killed");
    else if (trip->response == RESPONSE_REVOKE)
        buf_add(out, "; its credentials and exits are revoked");
    else if (trip->response == RESPONSE_FREEZE && context_has_workload(context) &&
             !context->outcome.killed_by)
        buf_format(out, "; it is frozen until 'astbox resume %s' or 'astbox kill %s'",
                   context->label.id, context->label.id);
    if (trip->problem)
        buf_format(out, "; %s", trip->problem);
}
