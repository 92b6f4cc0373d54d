/* The keys, the plan and the report. A level of L2 brings every limit, at the standard figure where
 * none is given. Without one, only the limits that were asked for are built. */
#include <limits.h>
#include <sched.h>

#include "launcher/modules/limits/enforcer.h"

enum {
    MAX_OPEN_FILES = 16384
};

static int parse_figure(void *self, const struct key_input *input)
{
    struct limits *limits = self;
    enum limit limit = (enum limit)(input->key - limits_module.keys);
    limits->origins[limit] = input->node->origin;
    return limit_parse(limit, input->node->text, input->node->origin, &limits->values[limit],
                       input->err);
}

/* Groups are compared by their paths, so each must have only one spelling. */
static int parse_parent(void *self, const struct key_input *input)
{
    struct limits *limits = self;
    const char *path = input->node->text;
    bool valid = *path && strlen(path) < PATH_MAX / 2 && !strstr(path, "//");
    for (const char *part = path; valid && *part; part += *part == '/') {
        size_t length = strcspn(part, "/");
        valid = length == 0 || length > 2 || strspn(part, ".") < length;
        part += length;
    }
    if (!valid)
        return fail_input(input->err, "--cgroup-parent: '%.64s' is not the plain path of a cgroup",
                          path);
    limits->cgroup_parent = path;
    return 0;
}

#define FIGURE .form = KEY_TEXT, .parse = parse_figure

static const struct key keys[] = {
    [LIMIT_MEMORY] = {"limits.memory", "--memory", .argument = "SIZE",
                      "cap memory and swap, as in 512M or 2G", FIGURE},
    [LIMIT_CPUS] = {"limits.cpus", "--cpus", .argument = "N", "cap CPU use, as in 2 or 0.5",
                    FIGURE},
    [LIMIT_PIDS] = {"limits.pids", "--pids", .argument = "N", "cap processes and threads", FIGURE},
    [LIMIT_DISK] = {"limits.disk", "--disk", .argument = "SIZE",
                    "cap the private home and temporary folders and, at L3:4, what is staged",
                    FIGURE},
    [LIMIT_TIME] = {"limits.time", "--timeout", .argument = "DURATION",
                    "end the run after this long, as in 90 or 1h30m", FIGURE},
    [LIMIT_IO] = {"limits.io", FIGURE},
    [LIMIT_NPROC] = {"limits.nproc", FIGURE},
    {NULL, "--cgroup-parent", .argument = "GROUP", "make the run's cgroup beneath GROUP", KEY_TEXT,
     .parse = parse_parent},
    {0},
};

static int configure(void *self, struct pool *pool, const struct host *host,
                     struct profile *profile, struct error *err)
{
    (void)pool;
    (void)host;
    (void)err;
    const struct limits *limits = self;
    profile->caps_processes = limits->values[LIMIT_PIDS] > 0;
    return 0;
}

/* At L1:2 a process can make a user namespace, and mount in it a tmpfs of any size or a writable
 * view of its cgroup. Without L3:3 it has the host's cgroups, and systemd's sockets, in reach. */
static int require(void *self, struct context *context, struct error *err)
{
    static const char reason[] = "a limit needs it to hold";
    const struct limits *limits = self;
    bool needs_mounts = false;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        needs_mounts |= limit != LIMIT_TIME && limits->values[limit] > 0;
    if (!needs_mounts)
        return limits->values[LIMIT_TIME] ? plan_raise(context, LAYER_COMPUTE, 2, reason, err) : 0;
    /* Outside a user namespace of its own, the limit would count every process of the user. */
    if (limits->values[LIMIT_NPROC] && context->host->why_no_namespaces)
        return fail(err, "%s: 'nproc' needs user namespaces: %s", limits->origins[LIMIT_NPROC],
                    context->host->why_no_namespaces);
    if (plan_raise(context, LAYER_COMPUTE, 3, reason, err) < 0)
        return -1;
    return plan_raise(context, LAYER_FILESYSTEM, 3, reason, err);
}

static bool has_any(const struct limits *limits)
{
    bool any = false;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        any |= limits->values[limit] > 0;
    return any;
}

static bool select_mechanisms(void *self, struct context *context)
{
    struct limits *limits = self;
    uint64_t *values = limits->values;
    int level = plan_level(&context->plan, LAYER_RESOURCES);
    bool *builds = context->plan.builds;
    builds[MECHANISM_MEMORY_CAP] = level >= 3 || values[LIMIT_MEMORY];
    builds[MECHANISM_CPU_CAP] = level >= 3 || values[LIMIT_CPUS];
    builds[MECHANISM_PROCESS_CAP] = level >= 3 || values[LIMIT_PIDS];
    builds[MECHANISM_SEALED_CGROUP] = builds[MECHANISM_MEMORY_CAP] || builds[MECHANISM_CPU_CAP] ||
                                      builds[MECHANISM_PROCESS_CAP] || values[LIMIT_IO];
    builds[MECHANISM_SCRATCH_CAP] =
        level >= 3 || values[LIMIT_DISK] ||
        (level == 2 && builds[MECHANISM_MOUNT_NAMESPACE] && builds[MECHANISM_FRESH_ROOT]);
    builds[MECHANISM_WALL_TIME] = level >= 2 || values[LIMIT_TIME];
    builds[MECHANISM_HARD_LIMITS] = level == 2;
    /* Init holds the deadline. */
    builds[MECHANISM_SEALED_INIT] |= builds[MECHANISM_WALL_TIME];

    for (int limit = 0; level > 0 && limit < LIMIT_COUNT; limit++) {
        if (!values[limit] && (limit != LIMIT_CPUS || builds[MECHANISM_CPU_CAP]))
            values[limit] = limit_kinds[limit].standard;
    }
    /* With none of these, RLIMIT_NPROC would count every process of the user. */
    if (!builds[MECHANISM_PROCESS_CAP] && !builds[MECHANISM_USER_NAMESPACE] &&
        !builds[MECHANISM_UNPRIVILEGED_ID])
        values[LIMIT_PIDS] = 0;
    if (values[LIMIT_PIDS])
        values[LIMIT_NPROC] = 0;
    return has_any(limits);
}

static void add_rlimit(struct context *context, int resource, rlim_t max)
{
    list_add(context->pool, context->spec.limits.rlimits, (struct spec_rlimit){resource, max});
}

/* Set within the user namespace, the limit on processes counts only those that are in it. A cap on
 * address space stops programs that only reserve a lot, so it is left out where a cgroup serves. */
static void add_hard_limits(const uint64_t *values, struct context *context)
{
    const bool *builds = context->plan.builds;
    if (!builds[MECHANISM_PROCESS_CAP] && values[LIMIT_PIDS])
        add_rlimit(context, RLIMIT_NPROC, values[LIMIT_PIDS]);
    if (!builds[MECHANISM_MEMORY_CAP])
        add_rlimit(context, RLIMIT_AS, values[LIMIT_MEMORY]);
    add_rlimit(context, RLIMIT_FSIZE, values[LIMIT_DISK]);
    add_rlimit(context, RLIMIT_NOFILE, MAX_OPEN_FILES);
}

static int plan(void *self, struct context *context, struct error *err)
{
    (void)err;
    struct limits *limits = self;
    const uint64_t *values = limits->values;
    const bool *builds = context->plan.builds;
    if (builds[MECHANISM_HARD_LIMITS])
        add_hard_limits(values, context);
    if (values[LIMIT_NPROC])
        add_rlimit(context, RLIMIT_NPROC, values[LIMIT_NPROC]);
    /* A cap on CPUs does not bind a process that takes a real-time policy. */
    if (builds[MECHANISM_CPU_CAP])
        add_rlimit(context, RLIMIT_RTPRIO, 0);
    context->spec.limits.scratch_bytes = builds[MECHANISM_SCRATCH_CAP] ? values[LIMIT_DISK] : 0;
    context->spec.limits.time_ms = builds[MECHANISM_WALL_TIME] ? values[LIMIT_TIME] : 0;
    context->spec.limits.processes = values[LIMIT_PIDS] ? values[LIMIT_PIDS] : values[LIMIT_NPROC];

    bool *wanted = limits->groups.parents.wanted;
    wanted[CONTROLLER_IO] = values[LIMIT_IO] > 0;
    /* The kernel traces a buffered write back to a group through the memory controller. */
    wanted[CONTROLLER_MEMORY] = builds[MECHANISM_MEMORY_CAP] || wanted[CONTROLLER_IO];
    wanted[CONTROLLER_CPU] = builds[MECHANISM_CPU_CAP];
    wanted[CONTROLLER_PIDS] = builds[MECHANISM_PROCESS_CAP];
    limits->has_deadline = builds[MECHANISM_WALL_TIME];
    limits->events.is_wanted = builds[MECHANISM_LIMIT_WATCHER];
    return 0;
}

static bool writes_to_host(const struct spec *spec)
{
    list_each(mount, spec->mounts) {
        if (mount->kind == MOUNT_BIND && mount->writable &&
            !(mount->is_staged && spec->limits.scratch_bytes))
            return true;
    }
    return !(spec->namespaces & CLONE_NEWNS);
}

static json_t *json_notes(const struct context *context)
{
    const bool *builds = context->plan.builds;
    json_t *notes = json_array();
    if (writes_to_host(&context->spec))
        json_add(notes, json_text("disk use in a writable workspace or grant is not capped"));
    if (builds[MECHANISM_HARD_LIMITS] && !builds[MECHANISM_MEMORY_CAP])
        json_add(notes, json_text("memory is each process's address space, not a total"));
    if (builds[MECHANISM_HARD_LIMITS] && !builds[MECHANISM_SCRATCH_CAP])
        json_add(notes, json_text("disk is each file's size, not a total"));
    return notes;
}

static json_t *json_figure(enum limit limit, uint64_t value)
{
    if (value == 0)
        return json_null();
    return limit == LIMIT_CPUS ? json_real((double)value / 1000) : json_integer((json_int_t)value);
}

static json_t *json_limits(const struct limits *limits, const struct context *context)
{
    static const char *const versions[] = {NULL, "v1", "v2"};
    json_t *object = json_object();
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        json_put(object, limit_kinds[limit].field, json_figure(limit, limits->values[limit]));
    json_put(object, "cgroup", json_text(versions[limits->groups.parents.version]));
    json_put(object, "notes", json_notes(context));
    return object;
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

/* With no cgroup, the kernel knows only of the processes that were waited for. */
static void report_usage(const struct limits *limits, const struct context *context, json_t *run)
{
    const struct rusage waited = context->sandbox ? context->sandbox->usage : (struct rusage){0};
    uint64_t cpu = limits->cpu_microseconds
                       ? limits->cpu_microseconds
                       : microseconds(waited.ru_utime) + microseconds(waited.ru_stime);
    uint64_t peak = limits->peak_memory ? limits->peak_memory : (uint64_t)waited.ru_maxrss * 1024;
    bool is_out_of_time = context->outcome.is_out_of_time || context->outcome.reason == REASON_TIME;
    const char *limit = is_out_of_time ? "time" : limits->is_out_of_memory ? "memory" : NULL;
    json_put(run, "limit", json_text(limit));
    json_put(run, "cpu_ms", json_integer((json_int_t)(cpu / 1000)));
    json_put(run, "peak_memory_bytes", json_integer((json_int_t)peak));
    json_put(run, "peak_memory_of", json_text(limits->peak_memory ? "tree" : "process"));
    json_put(run, "refused_forks",
             limits->groups.dirs[CONTROLLER_PIDS] ? json_integer((json_int_t)limits->refused_forks)
                                                  : json_null());
}

static void report(const void *self, const struct context *context, const struct report *report)
{
    const struct limits *limits = self;
    bool has_limits = has_any(limits) && (report->is_plan || context->phase >= PHASE_MEASURED);
    json_put(report->top, "limits", has_limits ? json_limits(limits, context) : json_null());
    report_usage(limits, context, report->run);
}

const struct module limits_module = {
    .name = "limits",
    .size = sizeof(struct limits),
    .initial = &(
        const struct limits){.deadline = -1, .memory = -1, .events = {.forks = -1, .scratch = -1}},
    .keys = keys,
    .configure = configure,
    .require = require,
    .select = select_mechanisms,
    .plan = plan,
    .prepare = enforcer_prepare,
    .prove = enforcer_prove,
    .start = enforcer_start,
    .contain = enforcer_contain,
    .stop = enforcer_stop,
    .release = enforcer_release,
    .report = report,
    .recover = groups_recover,
};
