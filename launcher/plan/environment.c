/* Works out the sandbox's environment. */
#include <fnmatch.h>

#include "common/path.h"
#include "common/policies.h"
#include "common/secret.h"
#include "launcher/plan/plan.h"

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

/* A route's secret stays outside whoever asks for it, and so does a proxy that cannot be reached.
 */
static bool is_withheld(const struct plan *plan, const char *entry)
{
    return !strchr(entry, '=') ||
           (plan->exits.stripped.count > 0 && is_listed(entry, plan->exits.stripped.items));
}

/* A secret may have no shape of its own, and be known only by the variable that it also stands in.
 */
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

static bool is_inherited(const struct plan *plan, const char *entry, char *const *inherited)
{
    if (plan->builds[MECHANISM_LISTED_ENVIRONMENT] && !is_listed(entry, policy_passed_variables))
        return false;
    if (plan_confines_files(plan) && is_listed(entry, policy_host_only_variables))
        return false;
    return !plan->builds[MECHANISM_FILTERED_ENVIRONMENT] || !holds_secret(entry, inherited);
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
static void point_at_private_folders(struct pool *pool, const struct survey *survey,
                                     struct plan *plan)
{
    static const char *const roots[][2] = {{"/.rustup", "RUSTUP_HOME"},
                                           {"/.local/lib", "PYTHONUSERBASE"}};
    strings *environment = &plan->environment;
    set_variable(pool, environment, pool_format(pool, "HOME=%s/home", plan->private_folder));
    set_variable(pool, environment, pool_format(pool, "TMPDIR=%s/tmp", plan->private_folder));
    list_each(share, survey->shares) {
        array_each(root, roots) {
            if (ends_with(share->path, (*root)[0]) && !find_variable(environment, (*root)[1]))
                set_variable(pool, environment,
                             pool_format(pool, "%s=%s", (*root)[1],
                                         ends_with(share->path, "/lib")
                                             ? path_parent(pool, share->path)
                                             : share->path));
        }
    }
}

static void add_asked(struct pool *pool, const struct profile *profile, char *const *inherited,
                      struct plan *plan)
{
    strings *environment = &plan->environment;
    list_each(request, profile->variables) {
        if (strchr(request->value, '=')) {
            set_variable(pool, environment, request->value);
            continue;
        }
        for (char *const *entry = inherited; *entry; entry++) {
            if (!is_withheld(plan, *entry) && is_passed(request->value, *entry, inherited))
                set_variable(pool, environment, *entry);
        }
    }
}

strings plan_asked_variables(struct pool *pool, const struct profile *profile,
                             char *const *inherited)
{
    struct plan plan = {0};
    add_asked(pool, profile, inherited, &plan);
    return plan.environment;
}

void plan_environment(struct pool *pool, const struct host *host, const struct profile *profile,
                      const struct survey *survey, char *const *inherited, struct plan *plan)
{
    strings *environment = &plan->environment;
    for (char *const *entry = inherited; *entry; entry++) {
        if (!is_withheld(plan, *entry) && is_inherited(plan, *entry, inherited) &&
            !find_variable(environment, *entry))
            list_add(pool, *environment, pool_copy(pool, *entry));
    }
    set_variable(pool, environment, pool_format(pool, "PWD=%s", survey->start_folder));
    if (plan->builds[MECHANISM_FRESH_ROOT])
        set_variable(pool, environment,
                     pool_format(pool, "HOME=%s", host->home ? host->home : survey->home));
    if (plan->builds[MECHANISM_PRIVATE_FOLDERS])
        point_at_private_folders(pool, survey, plan);
    if (!find_variable(environment, "PATH") || survey->image.path)
        set_variable(pool, environment, "PATH=" DEFAULT_PATH);
    /* Tar takes uid 0 for the right to restore owners and setgid bits, and fails when it cannot. */
    if (host->uid == 0 && plan->builds[MECHANISM_NO_CAPABILITIES] &&
        !find_variable(environment, "TAR_OPTIONS"))
        set_variable(pool, environment, "TAR_OPTIONS=--no-same-owner --no-same-permissions");

    add_asked(pool, profile, inherited, plan);
    list_each(assignment, plan->exits.variables)
        set_variable(pool, environment, *assignment);
}
