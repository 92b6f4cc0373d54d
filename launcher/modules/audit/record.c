#include "launcher/modules/audit/record.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "launcher/core/json.h"
#include "launcher/modules/audit/lines.h"

static const char *kind_name(enum event_kind kind)
{
    static const char *const names[EVENT_KIND_COUNT] = {
        [EVENT_EXEC] = "exec",
        [EVENT_LOOKUP] = "lookup",
        [EVENT_CONNECTION] = "connection",
        [EVENT_REQUEST] = "request",
        [EVENT_CREDENTIAL] = "credential",
        [EVENT_SYSCALL] = "syscall",
        [EVENT_PROTECTED_PATH] = "protected-path",
        [EVENT_LIMIT] = "limit",
        [EVENT_DECOY] = "decoy",
        [EVENT_RESPONSE] = "response",
        [EVENT_OPERATOR] = "operator",
    };
    return names[kind];
}

int record_open(struct record *record, const char *path, bool is_chained, struct error *err)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return fail_errno(err, "cannot make the record %s", path);
    *record = (struct record){fd_take(&fd), path, is_chained, .link = chain_start()};
    return 0;
}

/* JSON quotes every newline, so nothing in FIELDS can start a line of its own. */
static void compose(struct buf *line, const struct record *record, const char *name, int64_t at_ns,
                    json_t *fields)
{
    SCOPED_JSON entry =
        json_pack("{si sI so ss}", "schema", RECORD_SCHEMA, "line", (json_int_t)record->lines + 1,
                  "time", json_time(clock_wall_ns(at_ns), 6), "event", name);
    if (json_object_update_missing(entry, fields) < 0)
        out_of_memory();
    json_decref(fields);
    if (record->is_chained)
        json_put(entry, "prev", json_string(record->link.text));
    line_format(line, entry);
}

static void append(struct record *record, const struct buf *line)
{
    if (record->fd < 0 || record->has_failed)
        return;
    errno = EFBIG;
    if (line->length > RECORD_MAX_LINE_BYTES ||
        fd_write_all(record->fd, line->data, line->length) < 0) {
        record->has_failed = true;
        error_set(&record->failure, ERROR_FAILED, errno, "cannot write the record %s",
                  record->path);
        /* Half a line would make the rest look broken, where it is only unsealed. */
        if (ftruncate(record->fd, (off_t)record->bytes) < 0)
            error_append(&record->failure, "its last line is cut short");
        return;
    }
    record->lines++;
    record->bytes += line->length;
    record->is_full = record->bytes >= RECORD_MAX_BYTES;
    if (record->is_chained)
        record->link = chain_link(line->data, line->length);
}

/* Returns the line's length. */
static size_t add_at(struct record *record, const char *name, int64_t at_ns, json_t *fields)
{
    SCOPED(buf_free) struct buf line = {0};
    compose(&line, record, name, at_ns, fields);
    append(record, &line);
    return line.length;
}

void record_add(struct record *record, const char *name, json_t *fields)
{
    (void)add_at(record, name, event_clock(), fields);
}

static json_t *fields_of(const struct event *event)
{
    json_t *fields =
        json_pack("{sb so}", "denied", event->denied, "subject", json_text(event->subject));
    if (event->arguments) {
        json_t *arguments = json_array();
        for (const char *const *argument = event->arguments; *argument; argument++)
            json_add(arguments, json_text(*argument));
        json_put(fields, "arguments", arguments);
    }
    if (event->is_cut)
        json_put(fields, "cut", json_true());
    if (event->reason)
        json_put(fields, "reason", json_text(event->reason));
    if (event->process)
        json_put(fields, "pid", json_integer(event->process));
    return fields;
}

bool record_event(struct record *record, const struct event *event)
{
    struct flood *flood = &record->floods[event->kind][event->denied];
    if (record->fd < 0)
        return true;
    if (!flood_admits(flood, event))
        return false;
    flood->spent += (int64_t)add_at(record, kind_name(event->kind), event->at_ns, fields_of(event));
    return true;
}

void record_probe_event(struct record *record, const struct event *event)
{
    if (record->fd < 0)
        return;
    json_t *fields = fields_of(event);
    json_put(fields, "of", json_string(kind_name(event->kind)));
    (void)add_at(record, "probe", event->at_ns, fields);
}

static void sum_flood(struct record *record, enum event_kind kind, bool denied)
{
    struct flood *flood = &record->floods[kind][denied];
    if (flood->count == 0)
        return;
    json_t *subjects = json_array();
    list_each(subject, flood->subjects)
        json_add(subjects, json_pack("{so sI}", "subject", json_text(subject->text), "count",
                                     (json_int_t)subject->count));
    record_add(record, "flood",
               json_pack("{ss sb sI so}", "of", kind_name(kind), "denied", denied, "count",
                         (json_int_t)flood->count, "subjects", subjects));
    flood_clear(flood);
}

void record_sum_floods(struct record *record)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        sum_flood(record, kind, false);
        sum_flood(record, kind, true);
    }
}

void record_seal(struct record *record, const struct signing_key *key)
{
    SCOPED(buf_free) struct buf line = {0};
    compose(&line, record, "seal", event_clock(),
            json_pack("{ss}", "key", chain_key_name(&key->public).text));
    chain_sign(&line, key);
    append(record, &line);
}

void record_close(struct record *record)
{
    array_each(pair, record->floods) {
        array_each(flood, *pair)
            flood_clear(flood);
    }
    fd_close(&record->fd);
}
