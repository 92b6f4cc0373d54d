#include <sys/random.h>
#include <unistd.h>

#include "launcher/core/advice.h"
#include "launcher/modules/ask/ask.h"
#include "launcher/modules/egress/config.h"
#include "launcher/modules/egress/internal.h"
#include "launcher/modules/egress/sources.h"

#define CERTIFICATE_DIR "/run/astbox"

static struct egress_config *config_in(void *self)
{
    return &((struct egress *)self)->config;
}

static int parse_allow(void *self, const struct key_input *input)
{
    const struct node *node = input->node;
    if (!input->dir)
        config_in(self)->allowed_by = "--allow";
    if (node_expect_text(node, input->err) < 0)
        return -1;
    if (config_add_allowed(input->pool, config_in(self), node->text, input->err) < 0)
        return fail_within(input->err, "%s", node->origin);
    return 0;
}

static int parse_resolve(void *self, const struct key_input *input)
{
    return input->dir
               ? config_read_pins(input->pool, config_in(self), input->node, input->err)
               : config_add_resolve(input->pool, config_in(self), input->node->text, input->err);
}

static int parse_credentials(void *self, const struct key_input *input)
{
    if (!input->dir)
        return config_add_credential(input->pool, config_in(self), input->node->text, input->err);
    const struct egress_origin origin = {input->host, input->dir};
    return config_read_credentials(input->pool, config_in(self), input->node, &origin, input->err);
}

static int parse_actions(void *self, const struct key_input *input)
{
    return config_read_actions(input->pool, config_in(self), input->node, input->err);
}

static const struct key keys[] = {
    {"network.allow", "--allow", .argument = "HOST[:PORT]",
     .help = "let connections reach HOST, which may be *.NAME", .form = KEY_LIST,
     .parse = parse_allow},
    {"network.resolve", .form = KEY_TREE, .parse = parse_resolve},
    {.flag = "--resolve",
     .argument = "HOST=ADDRESS",
     .help = "where the host side connects for HOST",
     .form = KEY_LIST,
     .parse = parse_resolve},
    {"credentials", .form = KEY_TREE, .parse = parse_credentials},
    {.flag = "--credential",
     .argument = "NAME",
     .help = "use a key through the proxy: anthropic, openai, gemini, github, huggingface",
     .form = KEY_LIST,
     .parse = parse_credentials},
    {"actions", .form = KEY_TREE, .parse = parse_actions},
    {0},
};

static int configure(void *self, struct pool *pool, const struct host *host,
                     struct profile *profile, struct error *err)
{
    (void)profile;
    struct egress *egress = self;
    if (egress->has_resolved_gateways)
        return 0;
    egress->has_resolved_gateways = true;
    return gateway_resolve_all(pool, &egress->config, (const char *const *)environ, host->home,
                               err);
}

static int require_for_hosts(const struct egress_config *config, struct context *context,
                             struct error *err)
{
    const struct profile *profile = context->profile;
    int named = profile_firm_level(profile, LAYER_NETWORK);
    if (named == 4 || named == 0)
        return fail_input(err, "%s names L4:%d, %s, so %s cannot be allowed; %s",
                          profile->target_origin[LAYER_NETWORK], named,
                          named ? "no network" : "the host's whole network",
                          config->allowed.items[0].host,
                          advice_for_exit(context->pool, profile, 3, 1));
    if (named == DASH)
        plan_select(context, LAYER_NETWORK, 3,
                    config->allowed_by ? config->allowed_by : "network.allow");
    if (config->rules.count == 0)
        return 0;
    return plan_raise(context, LAYER_FILESYSTEM, 3,
                      "rules on requests need a place for the run's certificate", err);
}

static int require(void *self, struct context *context, struct error *err)
{
    const struct egress_config *config = config_in(self);
    if (config->allowed.count > 0 && require_for_hosts(config, context, err) < 0)
        return -1;
    if (config->routes.count == 0)
        return 0;
    bool is_named = context->profile->target.strength[LAYER_CREDENTIALS] != DASH;
    return plan_raise_towards(context, LAYER_CREDENTIALS, 3, is_named ? 3 : 4,
                              "a credential is to be kept outside", err);
}

/* Every run needs the module: a network namespace with no proxy still gets its own resolv.conf. */
static bool select_mechanisms(void *self, struct context *context)
{
    const struct egress_config *config = config_in(self);
    if (config->routes.count > 0)
        plan_enable(context, MECHANISM_CREDENTIAL_PROXY);
    if (ask_is_on(context)) {
        plan_enable(context, MECHANISM_TRANSPARENT_PROXY);
        context->plan.builds[MECHANISM_EXPLICIT_PROXY] = false;
    }
    list_each(rule, config->rules)
        list_add(context->pool, context->plan.request_rules, rule->name);
    if (config->rules.count > 0 && config->routes.count + config->allowed.count > 0)
        plan_enable(context, MECHANISM_REQUEST_RULES);
    return true;
}

static void add_to_spec(const struct egress_plan *plan, struct context *context)
{
    struct pool *pool = context->pool;
    list_each(each, plan->policy.listeners)
        list_add(pool, context->spec.listeners,
                 (struct listener){each->address, each->port,
                                   .is_udp = each->kind == LISTENER_RESOLVER,
                                   .keeps_alive = each->kind == LISTENER_TRANSPARENT});
    list_each(way, plan->exits)
        list_add(pool, context->spec.exits, *way);
    list_each(variable, plan->variables)
        list_add(pool, context->view.set_variables, *variable);
    list_each(name, plan->withheld)
        list_add(pool, context->view.withheld_variables, *name);
}

/* This needs nothing of the view, and other modules' `plan` hooks need its result. */
static int plan_exits(void *self, struct context *context, struct error *err)
{
    struct egress *egress = self;
    const struct egress_config *config = &egress->config;
    bool has_snapshot = config->snapshot.mode != SNAPSHOT_NONE;
    list_each(note, config->notes)
        list_add(context->pool, context->notices, *note);
    if (context->plan.builds[MECHANISM_NO_INTERNET]) {
        /* No proxy can be reached then, and `check` refuses a run that needs one. */
        egress->plan.needed = config->routes.count + config->allowed.count > 0 || has_snapshot;
        return 0;
    }
    const struct offer *network = context->plan.offers[LAYER_NETWORK];
    const char *canary_secret = context->witness.route_secret;
    struct egress_request request = {
        .level = network ? network->level : 0,
        .asks = ask_is_on(context),
        .environment = (const char *const *)environ,
        .dir = CERTIFICATE_DIR,
        .canary_secret = *canary_secret ? canary_secret : NULL,
    };
    if (egress_has_exits(config, request.level) || has_snapshot) {
        request.system_bundle = sources_system_bundle();
        if (getrandom(request.random, sizeof request.random, 0) != sizeof request.random)
            return fail_errno(err, "cannot get random bytes");
    }
    if (egress_plan(context->pool, config, &request, &egress->plan, err) < 0)
        return -1;
    egress->plan.policy.reports_allowed = context->plan.builds[MECHANISM_TRAFFIC_WATCHER];
    add_to_spec(&egress->plan, context);
    return 0;
}

static int plan_files(void *self, struct context *context, struct error *err)
{
    return egress_plan_files(context, &((struct egress *)self)->plan, err);
}

static int check(void *self, struct context *context, struct error *err)
{
    const struct egress_plan *plan = &((struct egress *)self)->plan;
    if (spec_can_mount(&context->spec) ||
        !(plan->ca_path || (plan->needed && context->plan.builds[MECHANISM_NO_INTERNET])))
        return 0;
    return fail(err,
                "L4: here the proxy can be reached only at L4:0, by a route's url_env, or at L4:1 "
                "with no HTTPS route or rule, as %s",
                context->host->why_no_namespaces);
}

/* After init was made, so that nothing of the proxy's is in init's memory. */
static int attach(void *self, struct context *context, struct error *err)
{
    struct egress *egress = self;
    if (!egress->plan.needed)
        return 0;
    if (egress_lay_canaries(&egress->plan, context, err) < 0)
        return -1;
    return proxy_start(egress, context, err);
}

static int settle(void *self, struct context *context, struct error *err)
{
    (void)context;
    struct egress *egress = self;
    return egress->plan.needed ? proxy_await(egress, err) : 0;
}

static int prove(void *self, struct context *context, struct error *err)
{
    struct egress *egress = self;
    if (!egress->plan.needed)
        return 0;
    if (proxy_close_canaries(egress, err) < 0)
        return -1;
    return context->is_reported ? egress_measure_jail(egress, context, err) : 0;
}

static void start(void *self, struct context *context)
{
    if (ask_is_on(context))
        asking_start(self);
}

static void contain(void *self, struct context *context, enum containment action)
{
    struct egress *egress = self;
    if (action == CONTAINMENT_REVOKE && egress->plan.needed)
        context->is_revoked = true;
    proxy_contain(egress, action);
    if (action == CONTAINMENT_REVOKE && egress->held)
        asking_stop(egress);
}

/* The proxy's end then overlaps the clean-up. */
static void stop(void *self, struct context *context)
{
    (void)context;
    proxy_conclude(self);
}

static void release(void *self, struct context *context)
{
    (void)context;
    proxy_stop(self);
}

const struct module egress_module = {
    .name = "egress",
    .size = sizeof(struct egress),
    .initial = &(const struct egress){.proxy = {.channel = -1},
                                      .broker = BROKER_UNSET,
                                      .diagnostics = -1,
                                      .store_channel = -1,
                                      .network = -1},
    .keys = keys,
    .configure = configure,
    .require = require,
    .select = select_mechanisms,
    .expose = plan_exits,
    .plan = plan_files,
    .check = check,
    .attach = attach,
    .settle = settle,
    .prove = prove,
    .start = start,
    .contain = contain,
    .grant = egress_grant,
    .stop = stop,
    .release = release,
    .report = egress_report,
};
