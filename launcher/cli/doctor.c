/* astbox doctor builds and probes a sandbox for every level, and so trusts no version number. */
#include <stdlib.h>
#include <unistd.h>

#include "launcher/backend/backends.h"
#include "launcher/cli/cli.h"
#include "launcher/core/library.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/run.h"
#include "launcher/report/card.h"
#include "launcher/report/print.h"

/* Returns why the level cannot be had, or NULL if it was measured. */
static const char *try_level(struct invocation *invocation, const char *workspace, enum layer layer,
                             int level)
{
    struct pool *pool = invocation->pool;
    const struct host *host = &invocation->host;
    struct profile *profile = profile_new(pool, modules);
    profile->target.strength[layer] = level;
    profile->target_origin[layer] = "doctor";
    profile->exact = true;
    profile->workspace = workspace;

    struct error err;
    const char *parent = option_value(invocation, OPTION_CGROUP_PARENT);
    if ((parent && layer == LAYER_RESOURCES &&
         profile_apply_flag(pool, host, profile, "--cgroup-parent", parent, &err) < 0) ||
        profile_configure(pool, host, profile, &err) < 0)
        return pool_copy(pool, err.text);
    struct run *run = run_new(&(struct run_options){pool, host, profile, .print = say});
    int proven = run_prove(run, &err);
    run_finish(run);
    /* The advice to aim lower is for someone who only wants to run a command. */
    const char *advice = proven < 0 ? strstr(err.text, "; " PLAN_BEST_TARGET) : NULL;
    if (proven < 0)
        return pool_copy_n(pool, err.text, advice ? (size_t)(advice - err.text) : strlen(err.text));
    const struct verdict *verdict = &run_context(run)->verdict;
    return verdict->met ? NULL : verdict->failures.items[0];
}

static bool is_offered_in_full(enum layer layer, int level)
{
    const struct offer *offer =
        offer_from(namespace_backend.offers, &(struct host){0}, layer, level);
    return offer && offer->level == level;
}

static json_t *examine_layer(struct invocation *invocation, const char *workspace, enum layer layer,
                             int *highest)
{
    const struct host *host = &invocation->host;
    json_t *levels = json_array();
    json_t *missing = json_array();
    for (int level = 1; level <= MAX_STRENGTH; level++) {
        /* A level that only hosts with fewer features build is not missing here. */
        const struct offer *next = offer_from(backend_for(host)->offers, host, layer, level);
        if (next ? next->level > level : !is_offered_in_full(layer, level))
            continue;
        const char *obstacle = try_level(invocation, workspace, layer, level);
        if (obstacle) {
            json_add(missing, json_pack("{si so}", "level", level, "fix", json_text(obstacle)));
        } else {
            json_add(levels, json_integer(level));
            *highest = level;
        }
    }
    return json_pack("{so so so}", "highest", json_level(*highest), "levels", levels, "missing",
                     missing);
}

static void render_diagnosis(struct buf *out, const json_t *diagnosis)
{
    const json_t *host = json_object_get(diagnosis, "host");
    print_line(out, "Best target  %s", json_text_at(diagnosis, "best"));
    print_line(out, "Host         Linux %s; user namespaces: %s; Landlock ABI: %lld; cgroups: %s",
               json_text_at(host, "kernel"),
               json_is_true(json_object_get(host, "user_namespaces")) ? "yes" : "no",
               json_integer_value(json_object_get(host, "landlock_abi")),
               json_text_at(host, "cgroup"));
    buf_add_char(out, '\n');
    for (int index = 0; index < LAYER_COUNT; index++) {
        const json_t *layer = card_layer(diagnosis, index);
        int highest = json_level_at(layer, "highest");
        print_line(out, "%s:%c %-11s  %s", layer_id(index), *level_text(highest), layer_name(index),
                   strength_name(highest));
        const json_t *missing = NULL;
        json_each(missing, json_object_get(layer, "missing"))
            print_line(out, "     %s", json_text_at(missing, "fix"));
    }
}

static int perform_doctor(struct invocation *invocation)
{
    struct host *host = &invocation->host;
    namespaces_try(invocation->pool, host);
    struct fingerprint defaults;
    if (library_default_levels(invocation->pool, &defaults, &invocation->error) < 0)
        return -1;
    /* An empty one, so that the answer is about the host and not about the current directory. */
    char workspace[] = "/tmp/astbox-doctor-XXXXXX";
    if (!mkdtemp(workspace))
        return fail_errno(&invocation->error, "cannot make a folder in /tmp");

    struct fingerprint best = fingerprint_blank();
    json_t *layers = json_object();
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        json_put(layers, layer_id(layer),
                 examine_layer(invocation, workspace, layer, &best.strength[layer]));
    (void)rmdir(workspace);
    /* Left unnamed, a layer that this host cannot build would keep the default's level. */
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (best.strength[layer] == DASH && defaults.strength[layer] != DASH)
            best.strength[layer] = 0;
    }
    return output_report(invocation,
                         json_pack("{si ss so so}", "schema", REPORT_SCHEMA, "best",
                                   fingerprint_format_target(&best).text, "layers", layers, "host",
                                   json_host(host)),
                         render_diagnosis);
}

const struct command command_doctor = {
    .name = "doctor",
    .perform = perform_doctor,
    .groups = GROUP_DOCTOR | GROUP_FORMAT,
    .summary = "show what this host can build, and how to get the rest",
    .details = "Examples:\n"
               "  astbox doctor\n"
               "  astbox run --target \"$(astbox doctor --format json | jq -r .best)\" -- make\n",
};
