#include <fnmatch.h>
#include <unistd.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/secret.h"
#include "launcher/modules/environment/keys.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Each is NAME or NAME=VALUE. */
static bool same_name(const char *left, const char *right)
{
    size_t length = strcspn(left, "=");
    return strncmp(left, right, length) == 0 && strchr("=", right[length]);
}

static const char **find_variable(const strings *environment, const char *name)
{
    list_each(entry, *environment) {
        if (same_name(*entry, name))
            return entry;
    }
    return NULL;
}

static void set_variable(struct pool *pool, strings *environment, const char *entry)
{
    const char **existing = find_variable(environment, entry);
    if (existing)
        *existing = pool_copy(pool, entry);
    else
        list_add(pool, *environment, pool_copy(pool, entry));
}

static bool is_listed(const char *entry, const char *const *names)
{
    policy_each(name, names) {
        if (same_name(entry, *name))
            return true;
    }
    return false;
}

static bool is_withheld(const strings *withheld, const char *entry)
{
    return !strchr(entry, '=') || (withheld->count > 0 && is_listed(entry, withheld->items));
}

/* ENTRY may look harmless and still hold the value of another variable, which is a secret. */
static bool holds_secret(const char *entry, char *const *inherited)
{
    enum {
        LEAST_TELLING_BYTES = 12
    };
    for (char *const *other = inherited; *other; other++) {
        const char *value = strchr(*other, '=');
        /* The probe's two canaries have one value, and only one of them is to be removed. */
        bool is_canary = starts_with(*other, CANARY_SECRET_VARIABLE "=") ||
                         starts_with(*other, SCORE_SECRET_VARIABLE "=");
        if (value && !is_canary && value[1] != '/' && strlen(++value) >= LEAST_TELLING_BYTES &&
            strstr(strchr(entry, '='), value) && secret_in_variable(*other))
            return true;
    }
    return secret_in_variable(entry);
}

static bool is_inherited(const struct context *context, const char *entry)
{
    const struct plan *plan = &context->plan;
    if (plan->builds[MECHANISM_LISTED_ENVIRONMENT] && !is_listed(entry, policy_passed_variables))
        return false;
    if (spec_confines_files(&context->spec) && is_listed(entry, policy_host_only_variables))
        return false;
    return !plan->builds[MECHANISM_FILTERED_ENVIRONMENT] || !holds_secret(entry, environ);
}

/* A secret is handed in only by its exact name, and then the probe finds it and scores it. */
static bool is_passed(const char *request, const char *entry, char *const *inherited)
{
    if (!strchr(request, '*'))
        return same_name(request, entry);
    SCOPED(buf_free) struct buf name = {0};
    buf_add_n(&name, entry, strcspn(entry, "="));
    return fnmatch(request, buf_text(&name), 0) == 0 && !holds_secret(entry, inherited);
}

/* HOME moves, so the toolchains that look for themselves beneath it are told where they are. */
static void point_at_private_dirs(struct pool *pool, const struct view *view, struct spec *spec)
{
    static const char *const roots[][2] = {{"/.rustup", "RUSTUP_HOME"},
                                           {"/.local/lib", "PYTHONUSERBASE"}};
    strings *environment = &spec->environment;
    set_variable(pool, environment, pool_format(pool, "HOME=%s/home", spec->private_dir));
    set_variable(pool, environment, pool_format(pool, "TMPDIR=%s/tmp", spec->private_dir));
    list_each(bind, view->binds) {
        array_each(root, roots) {
            if (ends_with(bind->path, (*root)[0]) && !find_variable(environment, (*root)[1]))
                set_variable(pool, environment,
                             pool_format(pool, "%s=%s", (*root)[1],
                                         ends_with(bind->path, "/lib")
                                             ? path_parent(pool, bind->path)
                                             : bind->path));
        }
    }
}

static void add_asked(struct pool *pool, const setting_list *variables, const strings *withheld,
                      char *const *inherited, strings *environment)
{
    list_each(request, *variables) {
        if (strchr(request->value, '=')) {
            set_variable(pool, environment, request->value);
            continue;
        }
        for (char *const *entry = inherited; *entry; entry++) {
            if (!is_withheld(withheld, *entry) && is_passed(request->value, *entry, inherited))
                set_variable(pool, environment, *entry);
        }
    }
}

strings environment_asked(struct pool *pool, const setting_list *variables, char *const *inherited)
{
    strings environment = {0};
    add_asked(pool, variables, &(strings){0}, inherited, &environment);
    return environment;
}

static bool is_callers(const char *entry)
{
    char *const *own = environ;
    while (*own && !streq(*own, entry))
        own++;
    return *own;
}

void environment_offer(struct context *context, const char *entry, bool replaces)
{
    strings *environment = &context->spec.environment;
    const char **present = find_variable(environment, entry);
    if ((!present || (replaces && is_callers(*present))) &&
        !is_withheld(&context->view.withheld_variables, entry) && !holds_secret(entry, environ))
        set_variable(context->pool, environment, entry);
}

static int adjust(void *self, struct context *context, struct error *err)
{
    (void)self;
    (void)err;
    struct pool *pool = context->pool;
    const struct host *host = context->host;
    const struct view *view = &context->view;
    struct spec *spec = &context->spec;
    strings *environment = &spec->environment;
    for (char *const *entry = environ; *entry; entry++) {
        if (!is_withheld(&view->withheld_variables, *entry) && is_inherited(context, *entry) &&
            !find_variable(environment, *entry))
            list_add(pool, *environment, pool_copy(pool, *entry));
    }

    set_variable(pool, environment, pool_format(pool, "PWD=%s", view->start_dir));
    if (spec->has_fresh_root)
        set_variable(pool, environment,
                     pool_format(pool, "HOME=%s", host->home ? host->home : view->home));
    if (spec->private_dir)
        point_at_private_dirs(pool, view, spec);
    if (!find_variable(environment, "PATH") || view->image.path)
        set_variable(pool, environment, "PATH=" DEFAULT_PATH);
    /* As uid 0, tar tries to restore owners and setgid bits, and fails without the capabilities. */
    if (host->uid == 0 && spec->drops_capabilities && !find_variable(environment, "TAR_OPTIONS"))
        set_variable(pool, environment, "TAR_OPTIONS=--no-same-owner --no-same-permissions");

    add_asked(pool, &context->profile->variables, &view->withheld_variables, environ, environment);
    list_each(assignment, view->set_variables)
        set_variable(pool, environment, *assignment);
    context->spec.fixed_variables = context->view.set_variables;
    return 0;
}

/* Names only, and never a value. */
static void report(const void *self, const struct context *context, const struct report *report)
{
    (void)self;
    json_t *variables = json_object();
    if (!context->plan.builds[MECHANISM_LISTED_ENVIRONMENT])
        json_put_text(variables, "*", "passed");
    list_each(variable, context->profile->variables) {
        size_t length = strcspn(variable->value, "=");
        json_put_text(variables, pool_copy_n(context->pool, variable->value, length),
                      variable->value[length] ? "set" : "passed");
    }
    json_put(report->configuration, "env", variables);
}

const struct module environment_module = {
    .name = "environment",
    .keys = environment_keys,
    .adjust = adjust,
    .report = report,
};
