/* astbox ps: the sandboxes that are running. */
#include "common/clock.h"
#include "common/quantity.h"
#include "launcher/cli/cli.h"
#include "launcher/engine/control/client.h"
#include "launcher/report/print.h"

static const char *state_of(const struct call *call)
{
    if (call->state == CALL_SUSPENDED)
        return "suspended";
    if (call->state != CALL_ANSWERED || call->reply.failed)
        return "unknown";
    return call->reply.is_frozen ? "frozen" : "running";
}

static json_t *describe(const struct call *call)
{
    const struct run_label *label = &call->run->label;
    const struct control_reply *reply = &call->reply;
    bool is_known = call->state == CALL_ANSWERED && !reply->failed;
    int64_t age_ns = clock_ns(CLOCK_REALTIME) - label->started_ns;

    json_t *entry = json_object();
    json_put(entry, "id", json_text(label->id));
    json_put(entry, "name", json_text(label->name));
    json_put(entry, "state", json_text(state_of(call)));
    json_put(entry, "revoked", is_known ? json_boolean(reply->is_revoked) : json_null());
    json_put(entry, "trips", is_known ? json_integer(reply->trips) : json_null());
    json_put(entry, "fingerprint", json_text(is_known ? reply->fingerprint.text : NULL));
    json_put(entry, "pid", call->supervisor ? json_integer(call->supervisor) : json_null());
    json_put(entry, "started", json_time(label->started_ns, 0));
    json_put(entry, "seconds", json_integer(age_ns > 0 ? age_ns / NS_PER_SECOND : 0));
    json_put(entry, "workspace", json_text(label->workspace));
    json_put(entry, "command", json_texts(&label->command));
    return entry;
}

static void render_run(struct buf *out, const json_t *entry)
{
    enum {
        MOST_COMMAND_BYTES = 60
    };
    SCOPED(buf_free) struct buf state = {0};
    buf_format(&state, "%s%s%s", json_text_at(entry, "state"),
               json_is_true(json_object_get(entry, "revoked")) ? ",revoked" : "",
               json_integer_value(json_object_get(entry, "trips")) ? ",tripped" : "");
    SCOPED(buf_free) struct buf command = {0};
    const json_t *word = NULL;
    json_each(word, json_object_get(entry, "command"))
        buf_format(&command, " %s", json_text_of(word));

    const char *name = json_text_at(entry, "name");
    const char *fingerprint = json_text_at(entry, "fingerprint");
    uint64_t age_ms = (uint64_t)json_integer_value(json_object_get(entry, "seconds")) * 1000;
    print_line(out, "%-12s  %-16s  %-15s  %-9s  %-34s %.*s%s", json_text_at(entry, "id"),
               *name ? name : "-", state.data, quantity_format(QUANTITY_DURATION, age_ms).text,
               *fingerprint ? fingerprint : "-", MOST_COMMAND_BYTES, buf_text(&command),
               command.length > MOST_COMMAND_BYTES ? "..." : "");
}

static void render_runs(struct buf *out, const json_t *list)
{
    buf_format(out, "%-12s  %-16s  %-15s  %-9s  %-34s  %s\n", "ID", "NAME", "STATE", "AGE",
               "FINGERPRINT", "COMMAND");
    const json_t *entry = NULL;
    json_each(entry, list)
        render_run(out, entry);
}

static int perform_ps(struct invocation *invocation)
{
    found_runs runs = lookup_all(invocation->pool, invocation->host.state, COLLECTION_LIVE);
    calls answers = control_call(invocation->pool, &runs, VERB_STATUS, "");
    json_t *list = json_array();
    list_each(call, answers) {
        if (call->state != CALL_GONE)
            json_add(list, describe(call));
    }
    return output_report(invocation, list, render_runs);
}

const struct command command_ps = {
    .name = "ps",
    .perform = perform_ps,
    .groups = GROUP_FORMAT,
    .summary = "list your running sandboxes",
    .details = "Examples:\n"
               "  astbox ps\n"
               "  astbox ps --format json\n",
};
