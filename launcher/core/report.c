#include "launcher/core/report.h"

#include "common/path.h"
#include "launcher/core/module.h"
#include "launcher/core/score_card.h"

const char *exit_reason_name(enum exit_reason reason)
{
    static const char *const reasons[] = {
        [REASON_REFUSED] = "refused",   [REASON_EXIT] = "exit",         [REASON_SIGNAL] = "signal",
        [REASON_TIME] = "time",         [REASON_MEMORY] = "memory",     [REASON_FAILED] = "failed",
        [REASON_TRIPWIRE] = "tripwire", [REASON_OPERATOR] = "operator",
    };
    return reasons[reason];
}

static const char *from_root(struct pool *pool, const char *root, const char *rest)
{
    return *rest ? path_join(pool, root, rest) : root;
}

const char *report_portable_path(const struct context *context, const char *path)
{
    struct pool *pool = context->pool;
    const struct view *view = &context->view;
    const char *tidied = path_tidy(pool, path);
    if (path[0] != '/')
        return path_within(path, "~") || path_within(tidied, "..") ? tidied
                                                                   : from_root(pool, ".", tidied);
    if (view->workspace && path_within(tidied, view->workspace))
        return from_root(pool, ".", path_beneath(tidied, view->workspace));
    if (view->home && path_within(tidied, view->home))
        return from_root(pool, "~", path_beneath(tidied, view->home));
    return tidied;
}

/* Returns PART if it APPLIES, and otherwise drops it. */
static json_t *only_if(bool applies, json_t *part)
{
    if (!applies)
        json_decref(part);
    return applies ? part : json_null();
}

/* Adds the modules' fields, and those that a plan and a run both have. */
static void add_parts(const struct context *context, json_t *top, bool is_plan)
{
    const struct run_outcome *outcome = &context->outcome;
    const struct report report = {
        is_plan,
        top,
        json_pack("{so}", "path", json_text(context->view.workspace)),
        json_pack("{sb}", "no_exits", context->profile->no_exits),
        json_pack("{so so si ss sI}", "id", json_text(context->label.id ? context->label.id : ""),
                  "name", json_text(context->label.name), "exit_code", outcome->exit_code, "reason",
                  exit_reason_name(outcome->reason), "wall_ms", (json_int_t)outcome->wall_ms),
    };
    list_each(instance, context->modules) {
        if (instance->module->report)
            instance->module->report(instance->self, context, &report);
    }
    bool is_planned = context->phase >= PHASE_PLANNED;
    json_put(top, "workspace", only_if(is_planned, report.workspace));
    json_put(top, "warnings", json_texts(&context->warnings));
    json_put(top, "host", json_host(context->host));
    json_t *configuration = only_if(is_planned && !is_plan, report.configuration);
    json_t *run = only_if(context->command && !is_plan, report.run);
    if (!is_plan) {
        json_put(top, "configuration", configuration);
        json_put(top, "run", run);
    }
}

static const char *mechanism_of(const struct plan *plan, enum layer layer)
{
    if (layer == LAYER_FILESYSTEM && plan->builds[MECHANISM_LANDLOCK] &&
        plan->builds[MECHANISM_FRESH_ROOT])
        return plan->builds[MECHANISM_STAGED_WORKSPACE] ? "fresh root, staged workspace, Landlock"
                                                        : "fresh root, Landlock";
    if (layer == LAYER_CREDENTIALS && plan->builds[MECHANISM_CREDENTIAL_PROXY])
        return "credential proxy, masks";
    if (layer == LAYER_RESOURCES && !plan->offers[layer] &&
        (plan->builds[MECHANISM_WALL_TIME] || plan->builds[MECHANISM_SEALED_CGROUP] ||
         plan->builds[MECHANISM_SCRATCH_CAP]))
        return "single limits only";
    if (layer == LAYER_ACTIONS && !plan->offers[layer] && plan->builds[MECHANISM_REQUEST_RULES])
        return "rules on requests only";
    return plan->offers[layer] ? plan->offers[layer]->summary : "none";
}

static json_t *json_quarantined(const struct context *context)
{
    json_t *list = json_array();
    list_each(item, context->quarantine.items)
        json_add(list, json_pack("{so so so}", "path", json_text(item->path), "reason",
                                 json_text(item->reason), "kept_at", json_text(item->kept_at)));
    return list;
}

json_t *report_of_run(const struct context *context, const struct error *failure)
{
    bool is_measured = context->phase >= PHASE_MEASURED;
    struct verdict unmeasured = {.score = fingerprint_blank()};
    struct fingerprint target =
        context->phase >= PHASE_PLANNED ? context->plan.target : profile_target(context->profile);
    struct score_card card = {
        .target = &target,
        .verdict = is_measured ? &context->verdict : &unmeasured,
        .evidence = is_measured ? &context->evidence : NULL,
        .standing = is_measured ? "witnessed" : "none",
    };
    for (int layer = 0; is_measured && layer < LAYER_COUNT; layer++)
        card.mechanisms[layer] = mechanism_of(&context->plan, layer);

    json_t *report = json_score_card(&card);
    if (failure)
        json_add(json_object_get(report, "failures"), json_text(failure->text));
    json_put(report, "hints", json_texts(&context->hints));
    json_put(report, "refusals", json_texts(&context->refusals));
    json_put(report, "quarantined", json_quarantined(context));
    add_parts(context, report, false);
    return report;
}

static json_t *planned_layer(const struct plan *plan, enum layer layer)
{
    json_t *built = json_array();
    for (int id = 0; id < MECHANISM_COUNT; id++) {
        if (plan->builds[id] && mechanisms[id].layer == layer)
            json_add(built, json_pack("{ss ss}", "name", mechanisms[id].name, "purpose",
                                      mechanisms[id].purpose));
    }
    const char *why = plan->offers[layer]      ? "the target names it"
                      : json_array_size(built) ? "rules are enforced, but alone earn no level"
                                               : "nothing asks for it";
    return json_pack("{so so so so}", "target", json_level(plan->target.strength[layer]), "level",
                     json_level(plan_aim(plan).strength[layer]), "why",
                     json_text(plan->reasons[layer] ? plan->reasons[layer] : why), "mechanisms",
                     built);
}

static const char *access_of(const struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_BIND:
        return mount->is_staged ? "staged" : mount->writable ? "write" : "read";
    case MOUNT_CACHE:
        return "cache";
    case MOUNT_GUARD:
    case MOUNT_SYS:
        return "read";
    case MOUNT_MASK:
        return mount->text[0] ? "replaced" : "masked";
    case MOUNT_CERTIFICATES:
        return "replaced";
    case MOUNT_DEVICE:
        return "device";
    case MOUNT_LINK:
        return "link";
    default:
        return "private";
    }
}

static json_t *json_binds(const struct spec *spec, bool writable)
{
    json_t *paths = json_array();
    if (!spec_confines_files(spec) && writable)
        json_add(paths, json_text("/"));
    list_each(mount, spec->mounts) {
        bool is_listed = mount->kind == MOUNT_BIND ? mount->writable == writable
                                                   : mount->kind == MOUNT_CACHE && !writable;
        if (spec_confines_files(spec) && is_listed)
            json_add(paths, json_text(mount->path));
    }
    return paths;
}

static json_t *json_summary(const struct context *context)
{
    json_t *reachable = json_array();
    if (plan_level(&context->plan, LAYER_NETWORK) < 2)
        json_add(reachable, json_text("any host"));
    list_each(way, context->spec.exits)
        json_add(reachable, json_text(way->to));
    return json_pack("{so so so}", "visible", json_binds(&context->spec, false), "writable",
                     json_binds(&context->spec, true), "reachable", reachable);
}

json_t *report_of_plan(const struct context *context)
{
    const struct plan *plan = &context->plan;
    json_t *layers = json_object();
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        json_put(layers, layer_id(layer), planned_layer(plan, layer));

    json_t *paths = json_array();
    list_each(mount, context->spec.mounts)
        json_add(paths, json_pack("{so ss ss}", "path", json_text(mount->path), "access",
                                  access_of(mount), "why", mount->why));

    /* Names only: a plan gets pasted into bug reports. */
    json_t *names = json_array();
    list_each(entry, context->spec.environment)
        json_add(names, json_text(pool_copy_n(context->pool, *entry, strcspn(*entry, "="))));

    struct fingerprint aim = plan_aim(plan);
    json_t *report = json_pack("{si ss ss so so so so so}", "schema", REPORT_SCHEMA, "target",
                               fingerprint_format_target(&plan->target).text, "builds",
                               fingerprint_format_target(&aim).text, "layers", layers, "exits",
                               json_exits(context->spec.exits), "summary", json_summary(context),
                               "paths", paths, "environment", names);
    add_parts(context, report, true);
    return report;
}
