#include "launcher/plan/plan.h"

#include <unistd.h>

#include "common/look.h"
#include "launcher/features/reach/planning.h"
#include "launcher/features/respond/planning.h"
#include "launcher/layers/actions/planning.h"
#include "launcher/layers/stage/staging.h"
#include "launcher/plan/defaults.h"

static const char *why_not_built(enum layer layer, int level)
{
    if (level == MAX_STRENGTH && layer <= LAYER_RESOURCES)
        return "it needs a virtual machine, which astbox does not build yet";
    if (level == MAX_STRENGTH && layer >= LAYER_ACTIONS)
        return "astbox has no measure for that level";
    return "this version of astbox does not build it";
}

struct planner {
    struct pool *pool;
    const struct host *host;
    const struct profile *profile;
    struct plan *plan;
    struct error *err;
};

static int highest_level(const struct host *host, enum layer layer)
{
    int level = MAX_STRENGTH;
    while (level > 0 && !offer_from(host, layer, level))
        level--;
    return level;
}

/* The target as it was asked for, lowered to what this host can meet. */
static struct notation best_target(const struct planner *planner)
{
    struct fingerprint best = planner->plan->target;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int highest = highest_level(planner->host, layer);
        /* With no namespace to count in, a cap on the tree's processes takes a cgroup. */
        if (layer == LAYER_RESOURCES && !planner->profile->limits.values[LIMIT_PIDS])
            highest = 0;
        if (best.strength[layer] > highest)
            best.strength[layer] = highest;
    }
    return fingerprint_format_target(&best);
}

static int fail_level(const struct planner *planner, enum layer layer, int wanted)
{
    const struct host *host = planner->host;
    struct error *err = planner->err;
    if (!offer_from(&(struct host){0}, layer, wanted)) {
        int highest = highest_level(host, layer);
        error_set(err, ERROR_FAILED, 0, "%s:%d cannot be built: %s", layer_id(layer), wanted,
                  why_not_built(layer, wanted));
        return highest ? fail_advise(err, "the highest is %s:%d", layer_id(layer), highest)
                       : fail_advise(err, "leave %s out of the target", layer_id(layer));
    }
    error_set(err, ERROR_FAILED, 0, "%s:%d cannot be built here: %s", layer_id(layer), wanted,
              host->why_no_namespaces);
    if (host->landlock_abi < LANDLOCK_ABI_SCOPES)
        error_append(err,
                     "without them, more than level 1 needs the Landlock of Linux 6.12 or later");
    return fail_advise(err, PLAN_BEST_TARGET "%s", best_target(planner).text);
}

static int raise_to(const struct planner *planner, enum layer layer, int level, const char *reason)
{
    struct plan *plan = planner->plan;
    if (level <= 0 || (plan->offers[layer] && plan->offers[layer]->level >= level))
        return 0;
    plan->offers[layer] = offer_from(planner->host, layer, level);
    plan->reasons[layer] = reason;
    if (plan->offers[layer])
        return 0;
    (void)fail_level(planner, layer, level);
    return reason ? fail_within(planner->err, "%s", reason) : -1;
}

/* To the most that the host has, up to LEVEL; but not to less than LEAST. */
static int raise_towards(const struct planner *planner, enum layer layer, int least, int level,
                         const char *reason)
{
    int highest = highest_level(planner->host, layer);
    return raise_to(planner, layer,
                    highest < least   ? least
                    : highest < level ? highest
                                      : level,
                    reason);
}

static int choose_named(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int wanted = planner->profile->target.strength[layer];
        if (raise_to(planner, layer, wanted, NULL) < 0)
            return -1;
        if (plan->offers[layer] && plan->offers[layer]->level > wanted)
            plan->reasons[layer] = pool_format(planner->pool, "astbox has no mechanism at %s:%d",
                                               layer_id(layer), wanted);
    }
    return 0;
}

static int add_what_paths_need(const struct planner *planner)
{
    const struct profile *profile = planner->profile;
    const setting_list *paths[] = {&profile->read, &profile->write, &profile->hide};
    array_each(list, paths) {
        if ((*list)->count == 0)
            continue;
        if (profile->target.strength[LAYER_FILESYSTEM] == 0)
            return fail_input(planner->err,
                              "%s: paths cannot be granted or hidden at L3:0, which %s names",
                              (*list)->items[0].origin, profile->target_origin[LAYER_FILESYSTEM]);
        return raise_towards(planner, LAYER_FILESYSTEM, 1, 3, "paths are granted or hidden");
    }
    return 0;
}

static int add_what_images_need(const struct planner *planner)
{
    const struct profile *profile = planner->profile;
    if (!profile->rootfs.value && !profile->as_root)
        return 0;
    if (planner->host->why_no_namespaces)
        return fail(planner->err, "another root or user cannot be built here: %s",
                    planner->host->why_no_namespaces);
    planner->plan->as_root = profile->as_root;
    return profile->rootfs.value ? raise_to(planner, LAYER_FILESYSTEM, 3, "an image is the root")
                                 : raise_to(planner, LAYER_COMPUTE, 2, "it is to be root inside");
}

static int add_what_hosts_need(const struct planner *planner)
{
    const struct profile *profile = planner->profile;
    const struct egress_config *exits = &profile->exits;
    int named = profile->target.strength[LAYER_NETWORK];
    if (exits->allowed.count == 0)
        return 0;
    if (named == 4 || named == 0)
        return fail_input(
            planner->err, "%s names L4:%d, %s, so %s cannot be allowed; name L4:3 in the target",
            profile->target_origin[LAYER_NETWORK], named,
            named ? "no network" : "the host's whole network", exits->allowed.items[0].host);
    const char *reason = "hosts are allowed";
    if (profile->defaults.strength[LAYER_NETWORK] == 4) {
        struct plan *plan = planner->plan;
        plan->target.strength[LAYER_NETWORK] = 3;
        plan->lowered_for_hosts = profile->hosts_origin ? profile->hosts_origin : "network.allow";
        reason = pool_format(planner->pool, "%s selects it, in place of the default's L4:4",
                             plan->lowered_for_hosts);
    }
    if (named == DASH && raise_to(planner, LAYER_NETWORK, 3, reason) < 0)
        return -1;
    if (exits->rules.count == 0)
        return 0;
    return raise_to(planner, LAYER_FILESYSTEM, 3,
                    "rules on requests need a place for the run's certificate");
}

static int add_what_snapshots_need(const struct planner *planner)
{
    enum snapshot_mode mode = planner->profile->exits.snapshot.mode;
    if (mode == SNAPSHOT_REPLAYED &&
        raise_to(planner, LAYER_NETWORK, 4, "a snapshot is replayed") < 0)
        return -1;
    return raise_to(planner, LAYER_FILESYSTEM, mode ? 3 : 0,
                    "a snapshot needs empty caches, and a place for the run's certificate");
}

static int add_what_limits_need(const struct planner *planner)
{
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int level = limits_need(&planner->profile->limits, layer);
        if (level > 0 && raise_to(planner, layer, level, "a limit needs it to hold") < 0)
            return -1;
    }
    return 0;
}

static int add_what_actions_need(const struct planner *planner)
{
    if (actions_check_request(planner->host, planner->profile, planner->err) < 0)
        return -1;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        struct level_need need = actions_need(planner->profile, layer);
        if (raise_to(planner, layer, need.level, need.why) < 0)
            return -1;
    }
    return 0;
}

static int add_what_exits_need(const struct planner *planner)
{
    const struct profile *profile = planner->profile;
    const int *named = profile->target.strength;
    if (profile->exits.routes.count > 0 &&
        raise_towards(planner, LAYER_CREDENTIALS, 3, named[LAYER_CREDENTIALS] == DASH ? 4 : 3,
                      "a credential is to be kept outside") < 0)
        return -1;
    if (!profile->no_exits || planner->plan->offers[LAYER_NETWORK])
        return 0;
    if (named[LAYER_NETWORK] == 0)
        return fail_input(planner->err,
                          "no exits are allowed, but %s names L4:0, the host's network",
                          profile->target_origin[LAYER_NETWORK]);
    return raise_towards(planner, LAYER_NETWORK, 3, 4, "no exits are allowed");
}

/* What is needed is mostly a lower-numbered layer, so one pass from the top is enough. The
 * exception, a need of L3, needs no more than the L1 that comes with it. */
static int add_what_layers_need(const struct planner *planner)
{
    for (int layer = LAYER_COUNT - 1; layer >= 0; layer--) {
        const struct offer *offer = planner->plan->offers[layer];
        for (int other = 0; offer && other < LAYER_COUNT; other++) {
            if (offer->needs[other] > 0 &&
                raise_to(planner, other, offer->needs[other],
                         pool_format(planner->pool, "%s:%d needs it, as %s", layer_id(layer),
                                     offer->level, offer->why)) < 0)
                return -1;
        }
    }
    return 0;
}

/* Last, so that a default level never raises a layer that the user has named. */
static int add_defaults(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    defaults_fit(planner->pool, planner->host, planner->profile, plan);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int wanted = planner->profile->defaults.strength[layer];
        if (wanted == DASH)
            continue;
        int level = plan->target.strength[layer];
        const char *lowered = level < wanted ? plan->reasons[layer] : NULL;
        if (raise_to(planner, layer, level, lowered) < 0)
            return -1;
        if (!lowered && plan->offers[layer]->level == wanted)
            plan->reasons[layer] = "the default has it";
    }
    return 0;
}

static int check_exact(const struct profile *profile, const struct plan *plan, struct error *err)
{
    for (int layer = 0; profile->exact && layer < LAYER_COUNT; layer++) {
        int wanted = profile->target.strength[layer];
        const struct offer *offer = plan->offers[layer];
        if (offer && wanted != DASH && offer->level != wanted)
            return fail(err, "%s:%d cannot be built exactly: %s; name %s:%d, or drop --exact",
                        layer_id(layer), wanted, plan->reasons[layer], layer_id(layer),
                        offer->level);
    }
    return 0;
}

int plan_levels(struct pool *pool, const struct host *host, const struct profile *profile,
                struct plan *plan, struct error *err)
{
    *plan = (struct plan){.target = profile_target(profile)};
    struct planner planner = {pool, host, profile, plan, err};
    /* Each may raise a level, and add_what_layers_need gives every level what it rests on. */
    static int (*const steps[])(const struct planner *) = {
        choose_named,         add_what_hosts_need, add_what_snapshots_need, add_what_actions_need,
        add_what_limits_need, add_what_exits_need, add_what_paths_need,     add_what_images_need,
        add_what_layers_need, add_defaults,
    };
    array_each(step, steps) {
        if ((*step)(&planner) < 0)
            return -1;
    }
    if (check_exact(profile, plan, err) < 0)
        return -1;

    for (int id = 0; id < MECHANISM_COUNT; id++) {
        const struct mechanism *mechanism = &mechanisms[id];
        const struct offer *offer = plan->offers[mechanism->layer];
        int level = !offer ? 0 : offer->effort ? offer->effort : offer->level;
        plan->builds[id] = mechanism_suits(mechanism, level, host, profile);
    }
    plan->builds[MECHANISM_EXEC_WATCHER] |= plan->builds[MECHANISM_COMMAND_RULES];
    plan->builds[MECHANISM_SECRET_MASKS] &= plan_confines_files(plan);
    /* A command that keeps its capabilities can read init, sealed or not. */
    plan->builds[MECHANISM_SEALED_INIT] &= plan->builds[MECHANISM_NO_CAPABILITIES];
    /* Init keeps the deadline and is not watched, so it is sealed with or without L5. */
    plan->builds[MECHANISM_SEALED_INIT] |= plan->builds[MECHANISM_PID_NAMESPACE];
    limits_plan(&profile->limits, plan);
    respond_plan_watchers(&profile->wires, plan);
    return 0;
}

bool plan_confines_files(const struct plan *plan)
{
    return plan->builds[MECHANISM_FRESH_ROOT] || plan->builds[MECHANISM_PRIVATE_FOLDERS];
}

bool plan_has_proxy(const struct plan *plan)
{
    return plan->builds[MECHANISM_EXPLICIT_PROXY] || plan->builds[MECHANISM_FIREWALL] ||
           plan->builds[MECHANISM_CREDENTIAL_PROXY];
}

struct survey_scope plan_scope(const struct plan *plan)
{
    return (struct survey_scope){
        .filesystem = plan_confines_files(plan),
        .mounts = !plan->builds[MECHANISM_PRIVATE_FOLDERS],
        .network = plan->builds[MECHANISM_NETWORK_NAMESPACE],
        .credentials = plan->builds[MECHANISM_SECRET_MASKS],
        .protected_paths = plan->builds[MECHANISM_PROTECTED_PATHS],
        .git_copies = plan->builds[MECHANISM_FRESH_ROOT] && plan->builds[MECHANISM_GUARDED_PATHS] &&
                      !plan->builds[MECHANISM_PROTECTED_PATHS] &&
                      !plan->builds[MECHANISM_STAGED_WORKSPACE],
        .exits = &plan->exits,
    };
}

struct fingerprint plan_aim(const struct plan *plan)
{
    struct fingerprint aim = fingerprint_blank();
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (plan->offers[layer])
            aim.strength[layer] = plan->offers[layer]->level;
    }
    return aim;
}

static int draw_up(struct pool *pool, const struct host *host, const struct profile *profile,
                   struct run_details run, struct survey *survey, struct plan *plan,
                   struct error *err)
{
    if (plan_levels(pool, host, profile, plan, err) < 0 ||
        plan_exits(pool, profile, run, plan, err) < 0)
        return -1;
    struct survey_scope scope = plan_scope(plan);
    scope.monitor = scope.credentials && run.has_command;
    if (survey_take(pool, host, profile, scope, survey, err) < 0)
        return -1;
    list_each(lowered, plan->lowered)
        list_add(pool, survey->warnings, *lowered);
    if (plan->builds[MECHANISM_FRESH_ROOT] && !plan->builds[MECHANISM_LANDLOCK])
        list_add(pool, survey->warnings,
                 "this kernel has no Landlock of ABI 2 or later, so L3 rests on mounts alone");
    plan->private_folder = pool_format(pool, "%s/runs/%s", survey->state, run.id ? run.id : "ID");
    if (respond_plan_decoy(pool, &profile->wires, survey, plan, err) < 0)
        return -1;
    plan_mounts(pool, host, survey, plan);
    if (respond_check(pool, &profile->wires, survey, plan, err) < 0)
        return -1;
    if (plan->builds[MECHANISM_PRIVATE_FOLDERS] &&
        plan_check_unmounted(pool, host, plan, survey, err) < 0)
        return -1;
    plan_environment(pool, host, profile, survey, environ, plan);
    if (staging_check_plan(pool, host, plan, survey, err) < 0)
        return -1;
    if (reach_plan(&(struct reach_planner){pool, host, &profile->reach, survey, plan, err}) < 0)
        return -1;
    /* Last, since ports and devices are exits too. */
    return actions_check_exits(pool, plan, err);
}

/* A look that got no answer leaves a plan unsafe, and any other complaint misleading. */
int plan_make(struct pool *pool, const struct host *host, const struct profile *profile,
              struct run_details run, struct survey *survey, struct plan *plan, struct error *err)
{
    int result = draw_up(pool, host, profile, run, survey, plan, err);
    return look_check(err) < 0 ? -1 : result;
}
