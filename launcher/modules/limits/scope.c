/* Asks systemd for a delegated scope. libsystemd is loaded only here, so that other launches do not
 * pay for it, and hosts without systemd do not need it, to build or to run. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "launcher/modules/limits/parent.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define MANAGER SYSTEMD, "/org/freedesktop/systemd1", SYSTEMD ".Manager"

enum {
    WAIT_SECONDS = 25
};

/* The part of <systemd/sd-bus.h> that is used. It has been stable since systemd 237. */
struct bus;
struct message;
struct bus_error {
    const char *name;
    const char *message;
    int needs_free;
};
typedef int message_handler(struct message *message, void *context, struct bus_error *error);

struct sd_bus {
    int (*open_system)(struct bus **bus);
    int (*open_user)(struct bus **bus);
    int (*match_signal)(struct bus *bus, void *slot, const char *sender, const char *path,
                        const char *interface, const char *member, message_handler *handler,
                        void *context);
    int (*call_method)(struct bus *bus, const char *destination, const char *path,
                       const char *interface, const char *member, struct bus_error *error,
                       struct message **reply, const char *types, ...);
    int (*get_property_trivial)(struct bus *bus, const char *destination, const char *path,
                                const char *interface, const char *member, struct bus_error *error,
                                char type, void *value);
    int (*message_read)(struct message *message, const char *types, ...);
    int (*process)(struct bus *bus, struct message **message);
    int (*wait)(struct bus *bus, uint64_t microseconds);
    void (*error_free)(struct bus_error *error);
    struct bus *(*flush_close_unref)(struct bus *bus);
};

struct job {
    const struct sd_bus *sd;
    struct pool *pool;
    const char *unit;
    const char *result; /* NULL until it has ended */
};

bool systemd_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

static int load(struct sd_bus *sd, struct error *err)
{
    void *library = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) (sd->name = (typeof(sd->name))dlsym(library, "sd_bus_" #name))
    if (library && FIND(open_system) && FIND(open_user) && FIND(match_signal) &&
        FIND(call_method) && FIND(get_property_trivial) && FIND(message_read) && FIND(process) &&
        FIND(wait) && FIND(error_free) && FIND(flush_close_unref))
        return 0;
#undef FIND
    return fail(err, "cannot ask systemd for a cgroup: %s; install libsystemd", dlerror());
}

/* The system's manager marks what it delegates. A user's may not, and has to be asked. */
static bool own_unit_is_delegated(const char *dir)
{
    char mark = 0;
    if (getxattr(dir, "user.delegate", &mark, 1) == 1 ||
        getxattr(dir, "trusted.delegate", &mark, 1) == 1)
        return mark == '1';
    struct sd_bus sd;
    struct bus *bus = NULL;
    if (!strstr(dir, "/user@") || load(&sd, &(struct error){0}) < 0 || sd.open_user(&bus) < 0)
        return false;
    int delegated = 0;
    (void)sd.get_property_trivial(bus, SYSTEMD, "/org/freedesktop/systemd1/unit/self",
                                  ends_with(dir, ".scope") ? SYSTEMD ".Scope" : SYSTEMD ".Service",
                                  "Delegate", NULL, 'b', &delegated);
    (void)sd.flush_close_unref(bus);
    return delegated;
}

/* systemd manages slices itself. It makes no groups within a unit, so one there was delegated. */
bool systemd_has_delegated(const struct cgroup_place *own, const char *dir)
{
    if (streq(dir, own->mount->point) || ends_with(dir, ".slice") ||
        starts_with(path_name(dir), "user@"))
        return false;
    static const char *const units[] = {"*.scope", "*.service", "*.socket",
                                        "*.mount", "*.swap",    NULL};
    bool is_unit = text_matches(path_name(dir), units);
    return !is_unit || !streq(dir, own->dir) || own_unit_is_delegated(dir);
}

static int note_job(struct message *message, void *context, struct bus_error *error)
{
    (void)error;
    struct job *job = context;
    uint32_t id = 0;
    const char *path = NULL;
    const char *unit = NULL;
    const char *result = NULL;
    if (job->sd->message_read(message, "uoss", &id, &path, &unit, &result) > 0 &&
        streq(unit, job->unit))
        job->result = pool_copy(job->pool, result);
    return 0;
}

/* Returns NULL, or why not. sd-bus gives errors as a negative errno. */
static const char *start_scope(struct bus *bus, struct job *job)
{
    const struct sd_bus *sd = job->sd;
    struct bus_error error = {0};
    int result = sd->match_signal(bus, NULL, MANAGER, "JobRemoved", note_job, job);
    if (result >= 0)
        result = sd->call_method(bus, MANAGER, "StartTransientUnit", &error, NULL,
                                 "ssa(sv)a(sa(sv))", job->unit, "fail", 4, /* properties: */
                                 "Description", "s", "astbox sandbox",     /**/
                                 "Delegate", "b", 1,                       /**/
                                 "CollectMode", "s", "inactive-or-failed", /**/
                                 "PIDs", "au", 1, (uint32_t)process_own_id(), 0);
    const char *refusal = error.message ? pool_copy(job->pool, error.message) : NULL;
    sd->error_free(&error);
    while (result >= 0 && !job->result) {
        result = sd->process(bus, NULL);
        if (result == 0 && (result = sd->wait(bus, WAIT_SECONDS * UINT64_C(1000000))) == 0)
            result = -ETIMEDOUT;
    }
    if (result < 0)
        return refusal ? refusal : strerror(-result);
    return streq(job->result, "done") ? NULL : job->result;
}

int systemd_enter_scope(struct pool *pool, const char *name, struct error *err)
{
    struct sd_bus sd;
    if (load(&sd, err) < 0)
        return -1;
    struct bus *bus = NULL;
    struct job job = {&sd, pool, pool_format(pool, "%s.scope", name), NULL};
    bool is_root = geteuid() == 0;
    int opened = is_root ? sd.open_system(&bus) : sd.open_user(&bus);
    const char *why = opened < 0 ? strerror(-opened) : start_scope(bus, &job);
    (void)sd.flush_close_unref(bus);
    if (!why)
        return 0;
    if (is_root)
        return fail(err, "systemd gave no scope: %s; start dbus, or give --cgroup-parent", why);
    if (opened == -ENOMEDIUM)
        why = "XDG_RUNTIME_DIR is not set";
    return fail(err,
                "systemd's user manager gave no scope: %s; install dbus-user-session, run "
                "'sudo loginctl enable-linger %u' and 'export XDG_RUNTIME_DIR=/run/user/%u', or "
                "give --cgroup-parent",
                why, geteuid(), geteuid());
}
