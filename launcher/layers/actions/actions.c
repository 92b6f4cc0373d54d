#include "launcher/layers/actions/actions.h"

#include "common/path.h"
#include "common/policies.h"
#include "launcher/layers/actions/planted.h"
#include "launcher/supervise/run.h"

enum {
    MOST_REFUSALS = 20
};

void actions_gather_commands(struct run *run)
{
    struct pool *pool = run->pool;
    command_rules *rules = &run->actions.commands;
    list_add(pool, *rules,
             command_rule_make(pool, false, "astbox", CANARY_PROGRAM " " CANARY_ARGUMENT));
    list_each(rule, run->profile->commands)
        list_add(pool, *rules, *rule);
    if (run->profile->target.strength[LAYER_ACTIONS] != 1)
        return;
    policy_each(command, policy_refused_commands)
        list_add(pool, *rules, command_rule_make(pool, false, "L6:1's built-in list", *command));
}

/* Watching costs one of the user's inotify watches for each folder, so it needs a listener. */
static bool paths_are_watched(const struct run *run)
{
    return run->command && run->survey.watch.protected_roots.count > 0 &&
           ((run->plan.offers[LAYER_AUDIT] && run->plan.offers[LAYER_AUDIT]->level >= 2) ||
            wires_wait_for(&run->profile->wires, TRIGGER_PATH));
}

int actions_watch_early(struct run *run, struct error *err)
{
    return paths_are_watched(run) && run->plan.builds[MECHANISM_QUARANTINE] &&
                   !run->plan.builds[MECHANISM_STAGED_WORKSPACE]
               ? lookout_start(&run->actions.lookout, &run->survey.watch, 0, err)
               : 0;
}

/* A staged workspace can be seen only through a process inside. */
int actions_watch(struct run *run, pid_t probe, struct error *err)
{
    if (paths_are_watched(run) && run->plan.builds[MECHANISM_STAGED_WORKSPACE] &&
        lookout_start(&run->actions.lookout, &run->survey.watch, probe, err) < 0)
        return -1;
    return lookout_await(&run->actions.lookout, err);
}

/* The line names the rule and not the command, so that a flood makes no more of them. */
static void note_refusal(struct run *run, const struct command_rule *rule)
{
    strings *refused = &run->actions.refused;
    if (refused->count == MOST_REFUSALS || strings_contain(refused, rule->name))
        return;
    list_add(run->pool, *refused, rule->name);
    list_add(run->pool, run->refusals,
             pool_format(run->pool, "refused a command: denied by the rule at %s", rule->name));
}

void actions_judge(struct run *run, struct event *event)
{
    if (event->kind != EVENT_EXEC || event->denied)
        return;
    const struct command_rule *rule =
        command_rules_match(&run->actions.commands, event->subject, event->arguments);
    if (!rule || rule->allow)
        return;
    event->denied = true;
    event->reason = rule->name;
    if (run->events.is_armed)
        note_refusal(run, rule);
}

/* One making of a path can be seen twice and then be swept, so each path counts once. */
static void note_path(struct run *run, const char *path, const char *reason, int64_t at_ns)
{
    strings *seen = &run->actions.seen;
    const char *workspace = run->survey.workspace;
    if (strings_contain(seen, path))
        return;
    if (seen->count < MAX_PROTECTED_PATHS)
        list_add(run->pool, *seen, pool_copy(run->pool, path));
    run_note(run,
             &(struct event){
                 .kind = EVENT_PROTECTED_PATH,
                 .denied = true,
                 .at_ns = at_ns,
                 .subject = path_within(path, workspace) ? path_beneath(path, workspace) : path,
                 .reason = reason,
             });
}

static void warn(struct run *run, const char *cause)
{
    const char *warning =
        pool_format(run->pool, "%s, so a protected path may go unseen until the run ends", cause);
    say("%s", warning);
    list_add(run->pool, run->survey.warnings, warning);
}

static bool take_sighting(struct run *run)
{
    struct sighting sighting;
    if (!lookout_next(&run->actions.lookout, &sighting))
        return false;
    if (sighting.is_blind_spot)
        warn(run, pool_format(run->pool, "no inotify watch was left for %s", sighting.path));
    else
        note_path(run, sighting.path, sighting.reason, sighting.at_ns);
    return true;
}

int actions_fd(const struct run *run)
{
    return run->actions.lookout.process ? run->actions.lookout.channel : -1;
}

void actions_serve(struct run *run)
{
    if (!take_sighting(run))
        warn(run, "the watcher of the workspace was killed");
}

void actions_drain(struct run *run)
{
    lookout_recall(&run->actions.lookout);
    while (take_sighting(run))
        continue;
}

void actions_note_quarantined(struct run *run)
{
    list_each(item, run->quarantine.items)
        note_path(run, item->path, item->reason, event_clock());
}

void actions_close(struct run *run)
{
    lookout_stop(&run->actions.lookout);
}
