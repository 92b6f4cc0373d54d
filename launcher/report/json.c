#include "launcher/report/json.h"

#include "launcher/features/reach/report.h"
#include "launcher/features/respond/report.h"
#include "launcher/features/snapshot/session.h"
#include "launcher/layers/limits/report.h"
#include "launcher/layers/stage/report.h"
#include "launcher/report/configuration.h"

json_t *json_host(const struct host *host)
{
    return json_pack("{so sb si ss}", "kernel", json_text(host->kernel), "user_namespaces",
                     !host->why_no_namespaces, "landlock_abi", host->landlock_abi, "cgroup",
                     host->cgroup);
}

static json_t *json_workspace(const struct survey *survey)
{
    json_t *masked = json_array();
    list_each(cover, survey->covers) {
        if (cover->role == COVER_GIT_CONFIG ||
            (cover->role == COVER_SECRET && strings_contain(&survey->masked_secrets, cover->path)))
            json_add(masked, json_text(cover->path));
    }
    const struct search_summary *search = &survey->search;
    return json_pack("{so so s{sI si sb so}}", "path", json_text(survey->workspace), "masked",
                     masked, "search", "entries", (json_int_t)search->entries, "depth",
                     search->depth, "complete", !search->bound, "bound", json_text(search->bound));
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
        limits_need(&plan->limits, LAYER_COMPUTE) > 0)
        return "single limits only";
    if (layer == LAYER_ACTIONS && !plan->offers[layer] && plan->builds[MECHANISM_REQUEST_RULES])
        return "rules on requests only";
    return plan->offers[layer] ? plan->offers[layer]->summary : "none";
}

json_t *json_quarantined(const struct run *run)
{
    json_t *list = json_array();
    list_each(item, run->quarantine.items)
        json_add(list, json_pack("{so so so}", "path", json_text(item->path), "reason",
                                 json_text(item->reason), "kept_at", json_text(item->kept_at)));
    return list;
}

json_t *json_outcome(const struct run *run)
{
    static const char *const reasons[] = {
        [REASON_REFUSED] = "refused",   [REASON_EXIT] = "exit",         [REASON_SIGNAL] = "signal",
        [REASON_TIME] = "time",         [REASON_MEMORY] = "memory",     [REASON_FAILED] = "failed",
        [REASON_TRIPWIRE] = "tripwire", [REASON_OPERATOR] = "operator",
    };
    json_t *outcome =
        json_pack("{ss so si ss sI so}", "id", run->id, "name", json_text(run->name), "exit_code",
                  run->exit_code, "reason", reasons[run->reason], "wall_ms",
                  (json_int_t)run->wall_ms, "log", json_text(run->events.record.path));
    return json_with_usage(outcome, run);
}

json_t *report_of_run(const struct run *run, const struct error *failure)
{
    struct verdict unmeasured = {.score = fingerprint_blank()};
    struct fingerprint target = run->planned ? run->plan.target : profile_target(run->profile);
    struct score_card card = {
        .target = &target,
        .verdict = run->measured ? &run->verdict : &unmeasured,
        .evidence = run->measured ? &run->evidence : NULL,
        .standing = run->measured ? "witnessed" : "none",
    };
    for (int layer = 0; run->measured && layer < LAYER_COUNT; layer++)
        card.mechanisms[layer] = mechanism_of(&run->plan, layer);
    json_t *report = json_score_card(&card);
    if (failure)
        json_add(json_object_get(report, "failures"), json_text(failure->text));
    json_put(
        report, "if_proxy_falls",
        json_text(run->proxy_is_measured ? fingerprint_format(&run->if_proxy_falls).text : NULL));
    json_put(report, "snapshot", session_report(run->profile->session));
    reach_report(report, &run->plan.reach);
    json_put(report, "hints", json_texts(&run->openings.hints));
    json_put(report, "refusals", json_texts(&run->refusals));
    json_put(report, "workspace", run->planned ? json_workspace(&run->survey) : json_null());
    json_put(report, "configuration",
             run->planned ? json_configuration(run->profile, &run->survey, &run->plan)
                          : json_null());
    json_put(report, "limits", json_limits(run));
    json_put(report, "respond", json_respond(&run->profile->wires, run));
    json_put(report, "rootfs", json_text(run->survey.image.path));
    json_put(report, "staged", json_staging(&run->staging));
    json_put(report, "quarantined", json_quarantined(run));
    json_put(report, "warnings", json_texts(&run->survey.warnings));
    json_put(report, "host", json_host(run->host));
    json_put(report, "run", run->command ? json_outcome(run) : json_null());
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
    case MOUNT_SHARE:
        return mount->is_staged ? "staged" : mount->writable ? "write" : "read";
    case MOUNT_GUARD:
    case MOUNT_SYS:
        return "read";
    case MOUNT_COVER:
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

json_t *report_of_plan(const struct profile *profile, const struct host *host,
                       const struct survey *survey, const struct plan *plan)
{
    json_t *layers = json_object();
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        json_put(layers, layer_id(layer), planned_layer(plan, layer));
    json_t *paths = json_array();
    list_each(mount, plan->mounts)
        json_add(paths, json_pack("{so ss ss}", "path", json_text(mount->path), "access",
                                  access_of(mount), "why", mount->why));
    /* Names only: a plan gets pasted into bug reports. */
    SCOPED(pool_free) struct pool pool = {0};
    strings names = {0};
    list_each(entry, plan->environment)
        list_add(&pool, names, pool_copy_n(&pool, *entry, strcspn(*entry, "=")));

    struct fingerprint aim = plan_aim(plan);
    json_t *report = json_object();
    json_put(report, "schema", json_integer(REPORT_SCHEMA));
    json_put(report, "target", json_text(fingerprint_format_target(&plan->target).text));
    json_put(report, "builds", json_text(fingerprint_format_target(&aim).text));
    json_put(report, "layers", layers);
    json_put(report, "exits", json_exits(planned_exits(&pool, plan)));
    json_put(report, "snapshot", session_report(profile->session));
    json_put(report, "limits", json_planned_limits(plan));
    json_put(report, "respond", json_respond(&profile->wires, NULL));
    json_put(report, "rootfs", json_text(survey->image.path));
    reach_report_plan(report, plan);
    json_put(report, "paths", paths);
    json_put(report, "environment", json_texts(&names));
    json_put(report, "workspace", json_workspace(survey));
    json_put(report, "warnings", json_texts(&survey->warnings));
    json_put(report, "host", json_host(host));
    return report;
}
