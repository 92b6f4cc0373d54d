#include "launcher/modules/tripwire/incident.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/report.h"

enum {
    PROCESSES_SCHEMA = 1
};

static void add_warning(struct context *context, const char *cause)
{
    strings_add_once(context->pool, &context->warnings,
                     pool_format(context->pool, "the incident could not be kept whole: %s", cause));
}

/* In one step, so that whoever is paged never reads half of it. */
static void store(const struct incident *incident, const char *name, const json_t *value)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    json_render(&text, value);
    const char *path = path_join(&pool, incident->dir, name);
    const char *draft = pool_format(&pool, "%s.new", path);
    if (file_create(AT_FDCWD, draft, 0600, text.data, text.length) == 0 && rename(draft, path) == 0)
        return;
    add_warning(incident->context, pool_format(&pool, "%s: %s", path, strerror(errno)));
    (void)unlink(draft);
}

void incident_add(struct incident *incident, size_t number, json_t *processes)
{
    struct context *context = incident->context;
    struct error err;
    if (!incident->dir && collection_add(context->pool, context->host->state, COLLECTION_INCIDENTS,
                                         &context->label, &incident->dir, &err) < 0) {
        add_warning(context, err.text);
        return;
    }
    SCOPED_JSON listing = json_pack("{si}", "schema", PROCESSES_SCHEMA);
    if (json_object_update(listing, processes) < 0)
        out_of_memory();
    store(incident, pool_format(context->pool, "processes-%zu.json", number), listing);
}

int incident_open_log(const struct incident *incident)
{
    if (!incident->dir)
        return -1;
    return open(path_join(incident->context->pool, incident->dir, "hooks.log"),
                O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* Relative, so that the state directory can be moved or copied whole. */
static void link_to(const struct incident *incident, const char *name, const char *dir)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (access(dir, F_OK) == 0)
        (void)!symlink(path_join(&pool, "../..", path_beneath(dir, incident->context->host->state)),
                       path_join(&pool, incident->dir, name));
}

void incident_update(const struct incident *incident, bool run_has_ended)
{
    if (!incident->dir)
        return;
    const struct context *context = incident->context;
    const char *state = context->host->state;
    link_to(incident, "record",
            collection_dir(context->pool, state, COLLECTION_RECORDS, context->label.id));
    link_to(incident, "staged",
            collection_dir(context->pool, state, COLLECTION_STAGED, context->label.id));
    link_to(incident, "quarantine", context->quarantine.dir);

    SCOPED_JSON report = report_of_run(context, NULL);
    json_t *outcome = json_object_get(report, "run");
    if (!run_has_ended) {
        json_put(outcome, "reason", json_null());
        json_put(outcome, "exit_code", json_null());
    }
    store(incident, "report.json", report);
}
