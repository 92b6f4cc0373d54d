/* astbox why --path and --host: plans a sandbox, and reads the answers from the plan. */
#include <sched.h>

#include "launcher/backend/backends.h"
#include "launcher/cli/why.h"
#include "launcher/engine/run.h"
#include "launcher/modules/ask/ask.h"
#include "launcher/modules/blocks/remedy.h"
#include "launcher/modules/egress/config.h"
#include "launcher/modules/egress/internal.h"
#include "launcher/report/print.h"

struct query {
    const char *action;
    struct remedy (*ask)(const struct context *context, const struct query *query);
    const char *subject;
    struct resolved place;
    struct destination to;
};
typedef LIST(struct query) queries;

static struct remedy ask_read(const struct context *context, const struct query *query)
{
    return remedy_for_reading(context->pool, context, &query->place);
}

static struct remedy ask_write(const struct context *context, const struct query *query)
{
    return remedy_for_writing(context->pool, context, &query->place, false);
}

static struct remedy ask_connect(const struct context *context, const struct query *query)
{
    const struct egress *egress = context_module(context, &egress_module);
    struct destination to = {query->to.host, query->to.port ? query->to.port : PORT_HTTPS};
    bool is_open =
        !(context->spec.namespaces & CLONE_NEWNET) && !(context->spec.filters & FILTER_NO_INTERNET);
    const char *why = is_open                               ? "it has the host's network"
                      : policy_replays(&egress->config, to) ? "the snapshot answers for it"
                      : policy_route(&egress->config, to)   ? "through a credential's route"
                      : policy_allows(&egress->config, to)  ? "it is on the allow-list"
                                                            : NULL;
    if (!why) {
        struct remedy remedy = remedy_for_host(context->pool, context, query->subject);
        if (!remedy.why && ask_is_on(context))
            remedy.why = "you would be asked";
        return remedy;
    }
    if (policy_has_rules(&egress->config, to))
        why = pool_format(context->pool, "%s, with rules on its requests", why);
    return (struct remedy){.is_allowed = true, .why = why};
}

static int add_path(struct invocation *invocation, const char *path, queries *all)
{
    const struct host *host = &invocation->host;
    struct query query = {"read", .ask = ask_read};
    if (host_expand(invocation->pool, host, host->current_dir, path, &path, &invocation->error) < 0)
        return fail_within(&invocation->error, "--path");
    if (resolve_path(invocation->pool, path, &query.place) < 0)
        return fail_input_errno(&invocation->error, "--path: cannot reach %s", path);
    query.subject = query.place.path;
    list_add(invocation->pool, *all, query);
    query.action = "write";
    query.ask = ask_write;
    list_add(invocation->pool, *all, query);
    return 0;
}

static int add_host(struct invocation *invocation, const char *text, queries *all)
{
    struct pool *pool = invocation->pool;
    struct query query = {"connect", .ask = ask_connect};
    struct url url;
    if (!(url_split(text, "?#", &url) && url_destination(pool, &url, &query.to)) &&
        config_read_destination(pool, text, &query.to, &invocation->error) < 0)
        return fail_within(&invocation->error, "--host");
    if (host_is_wildcard(query.to.host))
        return fail_input(&invocation->error, "--host: name one host, and not a pattern");
    query.subject = destination_format(pool, query.to);
    list_add(pool, *all, query);
    return 0;
}

/* With MORE flags than the invocation has. Returns NULL with its error set. */
static const struct context *make_plan(struct invocation *invocation, const setting_list *more)
{
    const setting_list given = invocation->options[OPTION_SETTING];
    setting_list *flags = &invocation->options[OPTION_SETTING];
    *flags = (setting_list){0};
    list_each(flag, given)
        list_add(invocation->pool, *flags, *flag);
    list_each(flag, *more)
        list_add(invocation->pool, *flags, *flag);
    struct profile *profile = NULL;
    int result = request_profile(invocation, &profile);
    *flags = given;
    if (result < 0)
        return NULL;
    struct context *context = run_context(
        run_new(&(struct run_options){invocation->pool, &invocation->host, profile, .print = say}));
    return run_plan(context, &invocation->error) < 0 ? NULL : context;
}

/* The flags are planned too. Only then is it known, say, that the file to grant is a secret. */
static struct remedy answer(struct invocation *invocation, const struct context *context,
                            const struct query *query)
{
    struct pool *pool = invocation->pool;
    struct remedy remedy = query->ask(context, query);
    if (remedy.flags.count == 0 || remedy.replaced_grant)
        return remedy;
    const struct context *amended = make_plan(invocation, &remedy.flags);
    struct remedy then =
        amended ? query->ask(amended, query) : (struct remedy){.why = invocation->error.text};
    if (!then.is_allowed)
        return (struct remedy){
            .why = pool_format(pool, "%s%s%s would not allow it: %s", remedy.why ? remedy.why : "",
                               remedy.why ? ", and " : "", remedy_quote_flags(pool, &remedy.flags),
                               then.why ? then.why : "it is still refused")};
    if (query->place.path)
        remedy_accept_secret(pool, amended, query->place.path, &remedy);
    return remedy;
}

static void render(struct buf *out, const json_t *report)
{
    const char *subject = "";
    const json_t *each = NULL;
    json_each(each, json_object_get(report, "answers")) {
        if (!streq(subject, json_text_at(each, "subject")))
            print_line(out, "%s", subject = json_text_at(each, "subject"));
        print_line(out, "  %-8s %-4s %s", json_text_at(each, "action"),
                   json_is_true(json_object_get(each, "allowed")) ? "yes" : "no",
                   json_text_at(each, "explanation"));
    }
}

int why_answer_from_plan(struct invocation *invocation)
{
    queries all = {0};
    list_each(path, invocation->options[OPTION_PATH]) {
        if (add_path(invocation, path->value, &all) < 0)
            return -1;
    }
    list_each(host, invocation->options[OPTION_HOST]) {
        if (add_host(invocation, host->value, &all) < 0)
            return -1;
    }
    namespaces_try(invocation->pool, &invocation->host);
    const struct context *context = make_plan(invocation, &(setting_list){0});
    if (!context)
        return -1;
    json_t *answers = json_array();
    list_each(query, all) {
        struct remedy remedy = answer(invocation, context, query);
        json_t *entry = json_pack("{so ss sb}", "subject", json_text(query->subject), "action",
                                  query->action, "allowed", remedy.is_allowed);
        remedy_put(entry, &remedy);
        json_add(answers, entry);
    }
    return output_report(invocation,
                         json_pack("{si so}", "schema", REPORT_SCHEMA, "answers", answers), render);
}
