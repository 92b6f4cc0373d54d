#include "launcher/modules/snapshot/describe.h"

#include "launcher/core/score_card.h"
#include "launcher/modules/snapshot/reader.h"

static json_t *json_digest(const char *digest)
{
    return *digest ? json_sprintf("sha256:%s", digest) : json_null();
}

static json_t *json_hosts(const destinations *hosts)
{
    json_t *list = json_array();
    list_each(host, *hosts)
        json_add(list, json_sprintf("%s:%u", host->host, host->port));
    return list;
}

static json_t *summarise(const char *name, const char *digest, uint64_t responses, uint64_t bytes)
{
    return json_pack("{si ss so sI sI}", "schema", REPORT_SCHEMA, "name", name, "digest",
                     json_digest(digest), "responses", (json_int_t)responses, "bytes",
                     (json_int_t)bytes);
}

static json_t *summarise_manifest(const char *name, const struct manifest *manifest)
{
    json_t *summary = summarise(name, manifest->digest.text, manifest->responses, manifest->bytes);
    json_put(summary, "hosts", json_hosts(&manifest->hosts));
    return summary;
}

/* One that is broken is listed with its error, so that it cannot hide the others. */
json_t *describe_snapshots(int store)
{
    SCOPED(pool_free) struct pool pool = {0};
    json_t *list = json_array();
    strings names = store_names(&pool, store);
    list_each(name, names) {
        SCOPED(snapshot_close) struct snapshot snapshot = SNAPSHOT_UNSET;
        struct error err;
        bool is_well_formed = snapshot_read(&pool, store, *name, &snapshot, NULL, &err) == 0;
        json_t *summary =
            summarise_manifest(*name, is_well_formed ? &snapshot.manifest : &(struct manifest){0});
        json_put(summary, "error", json_text(is_well_formed ? NULL : err.text));
        json_add(list, summary);
    }
    return list;
}

static json_t *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

static json_t *describe_entry(const struct entry *entry)
{
    return json_pack("{so so so so si sI so so}", "url", json_text(entry->url), "method",
                     json_text(entry->method), "accept", text_or_null(entry->accept), "range",
                     text_or_null(entry->range), "status", entry->status, "size",
                     (json_int_t)entry->size, "sha256", text_or_null(entry->sha256), "headers",
                     json_texts(&entry->fields));
}

json_t *describe_snapshot(int store, const char *name, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(snapshot_close) struct snapshot snapshot = SNAPSHOT_UNSET;
    entry_list entries = {0};
    if (snapshot_read(&pool, store, name, &snapshot, &entries, err) < 0)
        return NULL;
    json_t *settings = json_texts(&snapshot.manifest.settings.variables);
    list_each(line, snapshot.manifest.settings.lines) {
        int length = (int)strcspn(*line, "\t");
        json_add(settings, json_sprintf("~/%.*s: %s", length, *line, *line + length + 1));
    }
    json_t *described = json_array();
    list_each(entry, entries)
        json_add(described, describe_entry(entry));
    json_t *summary = summarise_manifest(name, &snapshot.manifest);
    json_put(summary, "settings", settings);
    json_put(summary, "entries", described);
    return summary;
}

json_t *describe_check(const char *name, const struct job_result *result)
{
    const struct job_outcome *outcome = &result->outcome;
    json_t *check = summarise(name, outcome->digest.text, outcome->responses, outcome->bytes);
    json_put(check, "whole", json_boolean(result->notes[NOTE_DAMAGED].count == 0));
    json_put(check, "damaged", json_texts(&result->notes[NOTE_DAMAGED]));
    return check;
}

json_t *describe_run(const struct snapshot_run *run)
{
    const struct job_result *result = &run->result;
    bool replays = run->job.kind == JOB_REPLAY;
    const char *digest = replays ? run->snapshot.manifest.digest.text : result->outcome.digest.text;
    json_t *report = json_object();
    json_put(report, "name", json_text(run->job.name));
    json_put(report, "mode", json_text(replays ? "replay" : "record"));
    json_put(report, "digest", json_digest(run->failed ? "" : digest));
    if (!replays) {
        json_put(report, "skipped", json_texts(&result->notes[NOTE_SKIPPED]));
        return report;
    }
    json_put(report, "hosts", json_hosts(&run->snapshot.manifest.hosts));
    json_put(report, "missed", json_texts(&result->notes[NOTE_MISSED]));
    json_put(report, "missed_unlisted", json_integer((json_int_t)result->outcome.unlisted));
    json_put(report, "damaged", json_texts(&result->notes[NOTE_DAMAGED]));
    return report;
}
