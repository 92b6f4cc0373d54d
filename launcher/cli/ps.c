/* astbox ps: the sandboxes that are running. */
#include "common/clock.h"
#include "common/quantity.h"
#include "launcher/cli/cli.h"
#include "launcher/core/state/runs.h"
#include "launcher/engine/control/client.h"
#include "launcher/report/print.h"

static const char *state_of(const struct call *call)
{
    if (call->state == CALL_SUSPENDED)
        return "suspended";
    if (call->state != CALL_ANSWERED || call->reply.failed)
        return "unknown";
    if (call->reply.is_frozen)
        return "frozen";
    /* A detachable run's supervisor goes on answering. */
    return run_dir_has(call->run->dir, CONTROL_SUSPENDED_FILE) ? "suspended" : "running";
}

static json_t *describe_ports(const struct found_run *run)
{
    SCOPED(pool_free) struct pool pool = {0};
    run_ports ports = run_dir_read_ports(&pool, run->dir);
    json_t *list = json_array();
    list_each(port, ports)
        json_add(list, json_pack("{si si}", "host", port->outside, "inside", port->inside));
    return list;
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
    json_put(entry, "detached", json_boolean(run_dir_has(call->run->dir, RUN_DETACHED_FILE)));
    json_put(entry, "revoked", is_known ? json_boolean(reply->is_revoked) : json_null());
    json_put(entry, "trips", is_known ? json_integer(reply->trips) : json_null());
    json_put(entry, "fingerprint", json_text(is_known ? reply->fingerprint.text : NULL));
    json_put(entry, "pid", call->supervisor ? json_integer(call->supervisor) : json_null());
    json_put(entry, "started", json_time(label->started_ns, 0));
    json_put(entry, "seconds", json_integer(age_ns > 0 ? age_ns / NS_PER_SECOND : 0));
    json_put(entry, "workspace", json_text(label->workspace));
    json_put(entry, "ports", describe_ports(call->run));
    json_put(entry, "command", json_texts(&label->command));
    return entry;
}

enum column {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_AGE,
    COLUMN_FINGERPRINT,
    COLUMN_WORKSPACE,
    COLUMN_PORTS,
    COLUMN_COMMAND,
    COLUMN_COUNT,
};

struct row {
    const char *cells[COLUMN_COUNT];
};

static const char *format_state(struct pool *pool, const json_t *entry)
{
    return pool_format(pool, "%s%s%s%s", json_text_at(entry, "state"),
                       json_is_true(json_object_get(entry, "detached")) ? ",detached" : "",
                       json_is_true(json_object_get(entry, "revoked")) ? ",revoked" : "",
                       json_integer_value(json_object_get(entry, "trips")) ? ",tripped" : "");
}

static const char *format_ports(struct pool *pool, const json_t *entry)
{
    SCOPED(buf_free) struct buf text = {0};
    const json_t *port = NULL;
    json_each(port, json_object_get(entry, "ports"))
        buf_format(&text, "%s%lld:%lld", text.length ? "," : "",
                   json_integer_value(json_object_get(port, "host")),
                   json_integer_value(json_object_get(port, "inside")));
    return pool_copy(pool, buf_text(&text));
}

static const char *format_command(struct pool *pool, const json_t *entry)
{
    enum {
        MOST_BYTES = 60
    };
    SCOPED(buf_free) struct buf text = {0};
    const json_t *word = NULL;
    json_each(word, json_object_get(entry, "command"))
        buf_format(&text, "%s%s", text.length ? " " : "", json_text_of(word));
    return pool_format(pool, "%.*s%s", MOST_BYTES, buf_text(&text),
                       text.length > MOST_BYTES ? "..." : "");
}

static struct row row_of(struct pool *pool, const json_t *entry)
{
    uint64_t age_ms = (uint64_t)json_integer_value(json_object_get(entry, "seconds")) * 1000;
    return (struct row){{
        [COLUMN_ID] = json_text_at(entry, "id"),
        [COLUMN_NAME] = json_text_at(entry, "name"),
        [COLUMN_STATE] = format_state(pool, entry),
        [COLUMN_AGE] = pool_copy(pool, quantity_format(QUANTITY_DURATION, age_ms).text),
        [COLUMN_FINGERPRINT] = json_text_at(entry, "fingerprint"),
        [COLUMN_WORKSPACE] = json_text_at(entry, "workspace"),
        [COLUMN_PORTS] = format_ports(pool, entry),
        [COLUMN_COMMAND] = format_command(pool, entry),
    }};
}

static void render_runs(struct buf *out, const json_t *list)
{
    SCOPED(pool_free) struct pool pool = {0};
    LIST(struct row) rows = {0};
    list_add(&pool, rows,
             (struct row){
                 {"ID", "NAME", "STATE", "AGE", "FINGERPRINT", "WORKSPACE", "PORTS", "COMMAND"}});
    const json_t *entry = NULL;
    json_each(entry, list)
        list_add(&pool, rows, row_of(&pool, entry));

    int widths[COLUMN_COUNT] = {0};
    list_each(row, rows) {
        for (enum column column = 0; column < COLUMN_COMMAND; column++) {
            int width = (int)strlen(row->cells[column]);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    list_each(row, rows) {
        SCOPED(buf_free) struct buf line = {0};
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            buf_format(&line, "%s%-*s", column ? "  " : "", widths[column],
                       *row->cells[column] ? row->cells[column] : "-");
        print_line(out, "%s", line.data);
    }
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
