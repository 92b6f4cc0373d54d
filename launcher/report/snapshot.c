#include "launcher/report/snapshot.h"

#include "launcher/report/print.h"
#include "programs/snapshot/protocol.h"

static void add_rows(struct buf *out, const char *label, const json_t *texts)
{
    const json_t *text = NULL;
    json_each(text, texts)
        print_line(out, "%-10s%s", label, json_text_of(text));
}

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static struct amount amount_in(const json_t *summary)
{
    return describe_amount((uint64_t)number_at(summary, "responses"),
                           (uint64_t)number_at(summary, "bytes"));
}

void render_snapshots(struct buf *out, const json_t *list)
{
    const json_t *summary = NULL;
    json_each(summary, list) {
        const char *name = json_text_at(summary, "name");
        if (*json_text_at(summary, "error"))
            print_line(out, "%-20s (broken) %s", name, json_text_at(summary, "error"));
        else
            print_line(out, "%-20s %.19s  %s", name, json_text_at(summary, "digest"),
                       amount_in(summary).text);
    }
}

void render_snapshot(struct buf *out, const json_t *snapshot)
{
    print_line(out, "Snapshot  %s", json_text_at(snapshot, "name"));
    print_line(out, "Digest    %s", json_text_at(snapshot, "digest"));
    print_line(out, "Holds     %s", amount_in(snapshot).text);
    add_rows(out, "Host", json_object_get(snapshot, "hosts"));
    add_rows(out, "Setting", json_object_get(snapshot, "settings"));
    const json_t *entries = json_object_get(snapshot, "entries");
    buf_add(out, json_array_size(entries) > 0 ? "\n" : "");
    const json_t *entry = NULL;
    json_each(entry, entries) {
        print_line(out, "%lld %11lld  %-12.12s  %s %s", number_at(entry, "status"),
                   number_at(entry, "size"), json_text_at(entry, "sha256"),
                   json_text_at(entry, "method"), json_text_at(entry, "url"));
    }
}

void render_snapshot_check(struct buf *out, const json_t *check)
{
    const char *name = json_text_at(check, "name");
    add_rows(out, "Damaged", json_object_get(check, "damaged"));
    if (json_is_true(json_object_get(check, "whole")))
        print_line(out, "'%s' is whole: %s, %s", name, amount_in(check).text,
                   json_text_at(check, "digest"));
    else
        print_line(out, "'%s' is damaged; remove it, and create or import it again", name);
}
