#include "common/fd.h"
#include "common/inotify.h"
#include "launcher/modules/egress/egress.h"
#include "launcher/modules/tripwire/decoy.h"
#include "launcher/modules/tripwire/report.h"
#include "launcher/modules/tripwire/tripwire.h"

struct tripwires {
    tripwire_list configured;
    tripwire_list drill; /* if there is one, it is armed instead */
    struct responder responder;
    int decoy; /* from decoy_watch, or -1 */
    struct watch decoy_watch;
};

static const tripwire_list *active(const struct tripwires *tripwires)
{
    return tripwires->drill.count > 0 ? &tripwires->drill : &tripwires->configured;
}

static int parse_respond(void *self, const struct key_input *input)
{
    return tripwires_read(&((struct tripwires *)self)->configured, input);
}

static const struct key keys[] = {
    {"respond", .form = KEY_TREE, .parse = parse_respond},
    {0},
};

static bool tripwire_select(void *self, struct context *context)
{
    const tripwire_list *list = active(self);
    bool *builds = context->plan.builds;
    builds[MECHANISM_CALL_WATCHER] |=
        tripwires_wait_for(list, TRIGGER_SYSCALL) && builds[MECHANISM_GUARD_FILTER];
    builds[MECHANISM_LIMIT_WATCHER] |= tripwires_wait_for(list, TRIGGER_LIMIT);
    return list->count > 0;
}

static int tripwire_plan(void *self, struct context *context, struct error *err)
{
    return tripwires_wait_for(active(self), TRIGGER_DECOY) ? decoy_plan(context, err) : 0;
}

static bool has_ruled_exit(const struct spec *spec)
{
    list_each(way, spec->exits) {
        if (way->ruled)
            return true;
    }
    return false;
}

/* Returns NULL if it can. */
static const char *why_it_cannot_fire(enum trigger trigger, const struct context *context)
{
    const bool *builds = context->plan.builds;
    switch (trigger) {
    case TRIGGER_NETWORK:
        if (builds[MECHANISM_EXPLICIT_PROXY] || builds[MECHANISM_TRANSPARENT_PROXY] ||
            builds[MECHANISM_FIREWALL])
            return NULL;
        if (builds[MECHANISM_NO_INTERNET])
            return "with no network namespace, sockets are refused where nothing sees it";
        return plan_level(&context->plan, LAYER_NETWORK) == 0
                   ? "at L4:0 no connection is denied; name L4:3"
                   : "at L4:4 there is no network, so an attempt fails unseen; name L4:3";
    case TRIGGER_ACTION:
        return has_ruled_exit(&context->spec) || builds[MECHANISM_REQUEST_RULES] ||
                       builds[MECHANISM_COMMAND_RULES]
                   ? NULL
                   : "no rule applies to a request or a command; add one under 'actions'";
    case TRIGGER_SYSCALL:
        return builds[MECHANISM_CALL_WATCHER] ? NULL : "no system call is refused; name L1:3";
    case TRIGGER_PATH:
        return builds[MECHANISM_PROTECTED_PATHS] ? NULL : "no path is protected; name L6:2";
    case TRIGGER_LIMIT:
        return builds[MECHANISM_WALL_TIME] || builds[MECHANISM_MEMORY_CAP] ||
                       builds[MECHANISM_PROCESS_CAP] || builds[MECHANISM_SCRATCH_CAP]
                   ? NULL
                   : "there is no limit on time, memory, processes or disk; set one under 'limits'";
    default:
        return decoy_path(&context->spec) ? NULL
                                          : "the decoy is " DECOY_NAME
                                            " in a private home; name L3:3, and grant neither "
                                            "the home nor that folder";
    }
}

/* Refuses a tripwire that cannot fire, a response that can do nothing, and an unsafe hook. */
static int tripwire_check(void *self, struct context *context, struct error *err)
{
    const struct tripwires *tripwires = self;
    list_each(tripwire, *active(tripwires)) {
        const char *why = why_it_cannot_fire(tripwire->trigger, context);
        if (why)
            return fail_input(err, "%s: the tripwire '%s' cannot fire: %s", tripwire->origin,
                              trigger_names[tripwire->trigger], why);
        if (tripwire->response == RESPONSE_REVOKE && !egress_has_proxy(context))
            return fail_input(err,
                              "%s: there is no credential or exit to revoke; use freeze or kill",
                              tripwire->origin);
        if (tripwire->hook.words.count > 0 && tripwires->drill.count == 0 &&
            hook_check(context, &tripwire->hook, err) < 0)
            return fail_within(err, "%s", tripwire->origin);
    }
    return 0;
}

static int tripwire_prove(void *self, struct context *context, struct error *err)
{
    struct tripwires *tripwires = self;
    if (!context->command)
        return 0;
    responder_arm(&tripwires->responder, context, active(tripwires));
    if (!tripwires_wait_for(active(tripwires), TRIGGER_DECOY))
        return 0;
    tripwires->decoy = decoy_watch(context, err);
    return tripwires->decoy < 0 ? -1 : 0;
}

static void report_decoy_opens(void *data, uint32_t events)
{
    const struct tripwires *tripwires = data;
    int64_t seen_ns = event_clock();
    (void)events;
    for (size_t opens = decoy_count_opens(tripwires->decoy); opens > 0; opens--)
        context_emit(tripwires->responder.context,
                     &(struct event){EVENT_DECOY, false, seen_ns, .subject = "~/" DECOY_NAME,
                                     .reason = "it was opened"});
}

static void tripwire_start(void *self, struct context *context)
{
    struct tripwires *tripwires = self;
    if (tripwires->decoy < 0)
        return;
    (void)decoy_count_opens(tripwires->decoy); /* those so far were astbox's own */
    tripwires->decoy_watch = (struct watch){report_decoy_opens, .data = tripwires};
    loop_watch(context->loop, &tripwires->decoy_watch, tripwires->decoy, EPOLLIN);
}

static void report_decoy_use(struct context *context, const struct event *request)
{
    SCOPED(buf_free) struct buf reason = {0};
    buf_format(&reason, "its key was used in %s", request->subject);
    context_emit(context, &(struct event){EVENT_DECOY, true, request->at_ns,
                                          .subject = "~/" DECOY_NAME, .reason = reason.data});
}

static void tripwire_event(void *self, struct context *context, const struct event *event)
{
    if (context->phase < PHASE_RUNNING)
        return;
    if (event->kind == EVENT_REQUEST && event->reason && ends_with(event->reason, DECOY_SHOWN))
        report_decoy_use(context, event);
    responder_handle(&((struct tripwires *)self)->responder, event);
}

static void tripwire_after_event(void *self, struct context *context)
{
    (void)context;
    responder_follow_up(&((struct tripwires *)self)->responder);
}

static void tripwire_contain(void *self, struct context *context, enum containment action)
{
    (void)context;
    if (action == CONTAINMENT_RESUME)
        responder_rearm(&((struct tripwires *)self)->responder);
}

static void tripwire_stop(void *self, struct context *context)
{
    struct tripwires *tripwires = self;
    (void)context;
    if (tripwires->decoy_watch.is_active)
        report_decoy_opens(tripwires, EPOLLIN);
}

static void tripwire_release(void *self, struct context *context)
{
    struct tripwires *tripwires = self;
    loop_watch(context->loop, &tripwires->decoy_watch, -1, 0);
    inotify_close(&tripwires->decoy);
    responder_finish(&tripwires->responder);
}

static void tripwire_report(const void *self, const struct context *context,
                            const struct report *report)
{
    const struct tripwires *tripwires = self;
    (void)context;
    json_put(report->top, "respond",
             json_respond(active(tripwires), report->is_plan ? NULL : &tripwires->responder));
    json_put(report->configuration, "tripwires", json_tripwires(&tripwires->configured));
}

const struct module tripwire_module = {
    .name = "tripwire",
    .size = sizeof(struct tripwires),
    .initial = &(const struct tripwires){.decoy = -1},
    .keys = keys,
    .select = tripwire_select,
    .plan = tripwire_plan,
    .check = tripwire_check,
    .prove = tripwire_prove,
    .start = tripwire_start,
    .event = tripwire_event,
    .after_event = tripwire_after_event,
    .contain = tripwire_contain,
    .stop = tripwire_stop,
    .release = tripwire_release,
    .report = tripwire_report,
};

bool tripwire_watches_paths(const struct context *context)
{
    return tripwires_wait_for(active(context_module(context, &tripwire_module)), TRIGGER_PATH);
}

bool tripwire_is_configured(const struct profile *profile)
{
    const struct tripwires *tripwires = profile_module(profile, &tripwire_module);
    return tripwires->configured.count > 0;
}

char *const *tripwire_set_drill(struct pool *pool, struct profile *profile)
{
    static const char *const command[] = {"sh", "-c", ": < ~/" DECOY_NAME " && sleep 10", NULL};
    struct tripwires *tripwires = profile_module(profile, &tripwire_module);
    struct tripwire drill = {"--drill", TRIGGER_DECOY, 1, RESPONSE_KILL, .hook.dir = "/"};
    list_add(pool, drill.hook.words, "/bin/sh");
    list_add(pool, drill.hook.words, "-c");
    list_add(pool, drill.hook.words, ":");
    list_add(pool, tripwires->drill, drill);
    return (char *const *)command;
}

int tripwire_check_drill(const struct context *context, struct error *err)
{
    const struct tripwires *tripwires = context_module(context, &tripwire_module);
    if (context->outcome.reason != REASON_TRIPWIRE)
        return fail(err, "the drill's command, sh, ended with status %d and tripped nothing",
                    context->outcome.exit_code);
    const struct trip *trip = tripwires->responder.trips.items;
    return trip->hook_ns ? 0 : fail(err, "the drill failed: %s", trip->problem);
}
