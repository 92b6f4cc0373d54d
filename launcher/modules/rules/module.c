#include "launcher/modules/rules/module.h"
#include "launcher/modules/blocks/blocks.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "launcher/core/defaults.h"
#include "launcher/modules/egress/egress.h"
#include "launcher/modules/rules/commands.h"
#include "launcher/modules/rules/path_watcher.h"
#include "launcher/modules/rules/rules.h"
#include "launcher/modules/tripwire/tripwire.h"

struct rules {
    command_rules configured; /* the profiles' */
    command_rules commands;   /* those in force, which include astbox's own */
    struct path_watcher watcher;
};

static int parse_actions(void *self, const struct key_input *input)
{
    struct rules *rules = self;
    return command_rules_read(input->pool, input->node, &rules->configured, input->err);
}

static const struct key keys[] = {
    {"actions", .form = KEY_TREE, .parse = parse_actions},
    {0},
};

static int rules_require(void *self, struct context *context, struct error *err)
{
    const struct rules *rules = self;
    const int *named = context->profile->target.strength;
    const char *host = egress_first_allowed_host(context);
    if (named[LAYER_ACTIONS] == 3 && host)
        return rules_refuse_exit(context, host, err);
    /* L6:2 would do with L4:3, but that is a firewall, and with no host it has nothing to pass. */
    if (profile_firm_level(context->profile, LAYER_ACTIONS) >= 2 && named[LAYER_NETWORK] == DASH &&
        !host &&
        plan_raise(context, LAYER_NETWORK, 4, "L6 allows no exit that has no rules", err) < 0)
        return -1;
    if (rules->configured.count > 0 &&
        plan_raise(context, LAYER_ACTIONS, 1, "there are rules on commands", err) < 0)
        return -1;
    if (named[LAYER_ACTIONS] == 2 && named[LAYER_NETWORK] == 0 && !host &&
        profile_firm_level(context->profile, LAYER_ACTIONS) == DASH)
        defaults_give_up(context, LAYER_ACTIONS, "the host's network is an exit with no rules");
    return 0;
}

static bool rules_select(void *self, struct context *context)
{
    const struct rules *rules = self;
    bool *builds = context->plan.builds;
    int level = plan_level(&context->plan, LAYER_ACTIONS);
    if (level == 1 || rules->configured.count > 0)
        plan_enable(context, MECHANISM_COMMAND_RULES);
    builds[MECHANISM_EXEC_WATCHER] |= builds[MECHANISM_COMMAND_RULES];
    return true;
}

static int rules_plan(void *self, struct context *context, struct error *err)
{
    (void)self;
    return context->spec.writes.is_ruled && context->spec.is_staged
               ? rules_guard_paths(context, err)
               : 0;
}

static int rules_check(void *self, struct context *context, struct error *err)
{
    (void)self;
    if (rules_check_exits(context, err) < 0)
        return -1;
    return context->profile->no_exits && !context->label.id ? rules_check_no_exits(context, err)
                                                            : 0;
}

static void gather_commands(struct rules *rules, const struct context *context)
{
    struct pool *pool = context->pool;
    list_add(pool, rules->commands,
             command_rule_make(pool, false, "astbox", CANARY_PROGRAM " " CANARY_ARGUMENT));
    list_each(rule, rules->configured)
        list_add(pool, rules->commands, *rule);
    if (context->profile->target.strength[LAYER_ACTIONS] != 1)
        return;
    policy_each(command, policy_refused_commands)
        list_add(pool, rules->commands,
                 command_rule_make(pool, false, "L6:1's built-in list", *command));
}

static int rules_adjust(void *self, struct context *context, struct error *err)
{
    struct rules *rules = self;
    (void)err;
    if (context->plan.builds[MECHANISM_COMMAND_RULES])
        gather_commands(rules, context);
    list_each(rule, rules->commands)
        list_add(context->pool, context->spec.command_patterns, rule->words);
    return 0;
}

static int rules_attach(void *self, struct context *context, struct error *err)
{
    struct canaries *canaries = &context->witness.canaries;
    (void)self;
    (void)err;
    canaries->actions.has_command = context->plan.builds[MECHANISM_COMMAND_RULES];
    return 0;
}

/* Each directory costs one of the user's inotify watches, so they are watched only if the record or
 * a tripwire wants the events. */
static bool watches_paths(const struct context *context)
{
    return context->command && context->view.prerun.protected_roots.count > 0 &&
           (plan_level(&context->plan, LAYER_AUDIT) >= 2 || tripwire_watches_paths(context));
}

/* A staged workspace exists only inside the sandbox, which cannot be opened before now. */
static int watch_stage(struct rules *rules, struct context *context, struct error *err)
{
    SCOPED_FD root = sandbox_call(context->sandbox, open_path, "/", O_PATH);
    if (root < 0)
        return fail_errno(err, "L6: cannot watch for protected paths");
    return path_watcher_start(&rules->watcher, context, root, err);
}

static int rules_gather_evidence(void *self, struct context *context, struct error *err)
{
    struct rules *rules = self;
    if (!context->spec.writes.is_ruled)
        return 0;
    if (watches_paths(context) && watch_stage(rules, context, err) < 0)
        return -1;
    rules_prove(context);
    return path_watcher_await(&rules->watcher, err);
}

static void rules_start(void *self, struct context *context)
{
    struct rules *rules = self;
    (void)context;
    path_watcher_join_loop(&rules->watcher);
}

static enum decision rules_decide(void *self, struct context *context, struct event *event)
{
    struct rules *rules = self;
    if (event->kind != EVENT_EXEC || event->denied || !event->pattern)
        return DECISION_ALLOW;
    const struct command_rule *rule = &rules->commands.items[event->pattern - 1];
    if (rule->allow)
        return DECISION_ALLOW;
    event->reason = rule->name;
    /* By the rule and not the command, so that a flood of commands adds no more lines. */
    blocks_note(context, BLOCK_COMMAND, rule->name, NULL);
    return DECISION_DENY;
}

static void rules_stop(void *self, struct context *context)
{
    struct rules *rules = self;
    (void)context;
    path_watcher_drain(&rules->watcher);
}

static void rules_release(void *self, struct context *context)
{
    struct rules *rules = self;
    (void)context;
    path_watcher_stop(&rules->watcher);
}

static void rules_report(const void *self, const struct context *context,
                         const struct report *report)
{
    const struct rules *rules = self;
    json_t *list = json_array();
    (void)context;
    list_each(rule, rules->configured) {
        SCOPED(buf_free) struct buf text = {0};
        list_each(word, rule->words)
            buf_format(&text, "%s%s", text.length ? " " : "", *word);
        json_add(list, json_pack("{sb s[o]}", "allow", rule->allow, "command",
                                 json_text(buf_text(&text))));
    }
    json_put(report->configuration, "commands", list);
}

const struct module rules_module = {
    .name = "rules",
    .size = sizeof(struct rules),
    .keys = keys,
    .require = rules_require,
    .select = rules_select,
    .plan = rules_plan,
    .adjust = rules_adjust,
    .check = rules_check,
    .attach = rules_attach,
    .prove = rules_gather_evidence,
    .start = rules_start,
    .decide = rules_decide,
    .stop = rules_stop,
    .release = rules_release,
    .report = rules_report,
};
