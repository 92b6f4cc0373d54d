/* astbox kill, freeze, resume, revoke and allow: the controls over running sandboxes. */
#include "launcher/cli/operator.h"

#include "common/resolve.h"
#include "launcher/cli/cli.h"
#include "launcher/engine/modules.h"

static int add_named(struct invocation *invocation, const char *word, found_runs *runs)
{
    struct found_run run;
    if (lookup_run(invocation->pool, invocation->host.state, COLLECTION_LIVE, word, &run,
                   &invocation->error) < 0)
        return -1;
    list_each(earlier, *runs) {
        if (streq(earlier->label.id, run.label.id))
            return 0;
    }
    list_add(invocation->pool, *runs, run);
    return 0;
}

/* Says what went wrong, if anything did, and returns whether the request was carried out. */
static bool check_reply(const struct call *call, enum control_verb verb, bool of_all)
{
    const char *id = call->run->label.id;
    if (call->state == CALL_FORCED)
        say("run %s did not answer, so its supervisor was killed, which ends the sandbox", id);
    else if (call->state == CALL_UNANSWERED)
        say("run %s does not answer; 'astbox kill %s' ends it regardless", id, id);
    else if (call->state == CALL_GONE && verb != VERB_KILL && !of_all)
        say("run %s has just ended", id);
    else if (call->reply.failed)
        say("run %s: %s", id, call->reply.error.text);
    else
        return true;
    return call->state == CALL_FORCED;
}

bool operator_ask(struct pool *pool, const struct found_run *run, enum control_verb verb,
                  const char *argument)
{
    found_runs runs = {0};
    list_add(pool, runs, *run);
    return check_reply(control_call(pool, &runs, verb, argument).items, verb, false);
}

/* Prints the id of each run that did as asked. */
static int send_request(struct invocation *invocation, const found_runs *runs,
                        enum control_verb verb, const char *argument)
{
    calls answers = control_call(invocation->pool, runs, verb, argument);
    SCOPED(buf_free) struct buf ids = {0};
    int status = EXIT_YES;
    list_each(call, answers) {
        if (!check_reply(call, verb, option_given(invocation, OPTION_ALL)))
            status = EXIT_NO;
        else if (call->state != CALL_GONE)
            buf_format(&ids, "%s\n", call->run->label.id);
    }
    return output_text(invocation, &ids) < 0 ? -1 : status;
}

static int request_of_chosen(struct invocation *invocation, enum control_verb verb)
{
    bool all = option_given(invocation, OPTION_ALL);
    if (all == (invocation->operands.count > 0))
        return fail_input(&invocation->error, "%s takes a run or --all%s; 'astbox ps' lists them",
                          verb_name(verb), all ? ", not both" : "");
    found_runs runs = {0};
    if (all)
        runs = lookup_all(invocation->pool, invocation->host.state, COLLECTION_LIVE);
    /* If one run is not found, the request still goes to the others. */
    bool all_found = true;
    list_each(word, invocation->operands) {
        if (add_named(invocation, *word, &runs) < 0) {
            say("%s", invocation->error.text);
            all_found = false;
        }
    }
    int status = send_request(invocation, &runs, verb, "");
    return status >= 0 && !all_found ? EXIT_BAD_INPUT : status;
}

static int perform_kill(struct invocation *invocation)
{
    return request_of_chosen(invocation, VERB_KILL);
}

static int perform_freeze(struct invocation *invocation)
{
    return request_of_chosen(invocation, VERB_FREEZE);
}

static int perform_resume(struct invocation *invocation)
{
    return request_of_chosen(invocation, VERB_RESUME);
}

static int perform_revoke(struct invocation *invocation)
{
    return request_of_chosen(invocation, VERB_REVOKE);
}

static int allow_reading(struct invocation *invocation, const char *path)
{
    const struct host *host = &invocation->host;
    struct error *err = &invocation->error;
    found_runs runs = {0};
    struct resolved place;
    if (host_expand(invocation->pool, host, host->current_dir, path, &path, err) < 0)
        return fail_within(err, "--read");
    if (!resolve_existing(invocation->pool, path, &place))
        return fail_input(err, "--read: %s does not exist", path);
    if (add_named(invocation, invocation->operands.items[0], &runs) < 0)
        return -1;
    int status = send_request(invocation, &runs, VERB_ALLOW_READ, path);
    if (status == EXIT_YES && place.links.count > 0)
        say("it is shown at its real path, %s", place.path);
    return status;
}

static int perform_allow(struct invocation *invocation)
{
    const char *path = option_value(invocation, OPTION_READ);
    if (invocation->operands.count != (path ? 1 : 2))
        return fail_input(&invocation->error, "allow takes a run and either a host or --read PATH, "
                                              "as in 'astbox allow last example.com'");
    if (path)
        return allow_reading(invocation, path);
    struct pool *pool = invocation->pool;
    const char *host = invocation->operands.items[1];
    found_runs runs = {0};
    if (profile_apply_flag(pool, &invocation->host, profile_new(pool, modules), "--allow", host,
                           &invocation->error) < 0 ||
        add_named(invocation, invocation->operands.items[0], &runs) < 0)
        return -1;
    return send_request(invocation, &runs, VERB_ALLOW, host);
}

#define ABOUT_RUNS                                                                       \
    "\nRUN is an id or its start, a name, or 'last'. The id of each run is printed.\n\n" \
    "Exit status: 0 done; 1 a run refused or did not answer; 2 bad input, or no such run.\n"

const struct command command_kill = {
    .name = "kill",
    .perform = perform_kill,
    .groups = GROUP_OPERATOR,
    .operands = "RUN...",
    .summary = "end a sandbox at once",
    .details = "It returns when nothing is left of the workload. The run exits with 137.\n\n"
               "Examples:\n"
               "  astbox kill last\n"
               "  astbox kill --all\n" ABOUT_RUNS,
};

const struct command command_freeze = {
    .name = "freeze",
    .perform = perform_freeze,
    .groups = GROUP_OPERATOR,
    .operands = "RUN...",
    .summary = "stop a sandbox's processes and exits where they are",
    .details = "The workload cannot undo it. A time limit keeps running.\n\n"
               "Examples:\n"
               "  astbox freeze nightly\n"
               "  astbox freeze --all\n" ABOUT_RUNS,
};

const struct command command_resume = {
    .name = "resume",
    .perform = perform_resume,
    .groups = GROUP_OPERATOR,
    .operands = "RUN...",
    .summary = "let a frozen sandbox go on",
    .details = "A tripwire that froze it is armed again.\n\n"
               "Example:\n"
               "  astbox resume nightly\n" ABOUT_RUNS,
};

const struct command command_revoke = {
    .name = "revoke",
    .perform = perform_revoke,
    .groups = GROUP_OPERATOR,
    .operands = "RUN...",
    .summary = "take a sandbox's credentials and exits away, for good",
    .details = "The proxy ends, with its secrets and its connections. The command goes on. Below\n"
               "L4:2 it can still use the host's network directly.\n\n"
               "Example:\n"
               "  astbox revoke --all\n" ABOUT_RUNS,
};

const struct command command_allow = {
    .name = "allow",
    .perform = perform_allow,
    .groups = GROUP_ALLOW,
    .operands = "RUN [HOST[:PORT]]",
    .summary = "let a running sandbox reach a host, or read a path",
    .details =
        "The run must have been started with --ask, or for a host, at L4:2. From L4:3 up the\n"
        "exits are fixed at launch.\n\n"
        "Examples:\n"
        "  astbox allow last --read ~/datasets\n"
        "  astbox allow last '*.example.com:443'\n" ABOUT_RUNS,
};
