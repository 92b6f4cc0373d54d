#include <unistd.h>

#include "common/checked.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/environment/environment.h"
#include "launcher/modules/settings/state.h"

bool settings_resolve(struct context *context, const char *path, struct resolved *place)
{
    const struct view *view = &context->view;
    struct stat status; /* most are not there, and this finds that out in one call */
    return *path == '/' && checked_stat(path, &status) == 0 &&
           resolve_existing(context->pool, path, place) &&
           !path_within_any(place->path, &view->hidden) && !view_untrusted_link(view, place);
}

bool settings_is_shown(const struct context *context, const struct resolved *place)
{
    const struct view *view = &context->view;
    const struct bind *bind = view_bind_at(view, place->path);
    if (!spec_confines_files(&context->spec))
        return true;
    list_each(mask, view->masks) {
        if (path_within(place->path, mask->path))
            return false;
    }
    if (!bind || bind->role != BIND_SYSTEM)
        return bind;
    /* A private home covers the system directory that it lies in. */
    return !(path_within(place->path, view->home) && path_within(view->home, bind->path)) &&
           (!context->host->is_root || (place->status.st_mode & S_IROTH));
}

void settings_say(struct context *context, const char *line)
{
    context_warn(context, "%s", line);
    if (context->command && !context->is_quiet)
        strings_add_once(context->pool, &context->notices, line);
}

/* A snapshot has the settings that it was recorded with. An image has its own too, but is not known
 * until `expose`. */
static bool is_needed(void *data, struct context *context)
{
    (void)data;
    return !context->profile->has_empty_caches;
}

static int expose(void *data, struct context *context, struct error *err)
{
    if (context->view.image.path)
        return 0;
    terminal_expose_description(data, context);
    return files_start_reader(data, context, err);
}

static void consider_variable(struct carried *self, struct context *context, const char *entry)
{
    struct pool *pool = context->pool;
    const char *name = pool_copy_n(&context->scratch, entry, strcspn(entry, "="));
    const char *value = entry + strlen(name) + 1;
    if (!entry[strlen(name)])
        return;
    if (text_matches(name, policy_plain_variables) ||
        (text_matches(name, policy_program_variables) && terminal_has_program(context, value))) {
        list_add(pool, self->variables, entry);
    } else if (text_matches(name, policy_certificate_variables)) {
        const char *inside = certificates_move(context, value);
        if (inside)
            list_add(pool, self->moved, pool_format(pool, "%s=%s", name, inside));
    }
}

static int plan(void *data, struct context *context, struct error *err)
{
    if (context->view.image.path)
        return 0;
    for (char *const *entry = environ; *entry; entry++)
        consider_variable(data, context, *entry);
    return files_collect(data, context, err);
}

static int adjust(void *data, struct context *context, struct error *err)
{
    (void)err;
    const struct carried *self = data;
    list_each(entry, self->variables)
        environment_offer(context, *entry, false);
    list_each(entry, self->moved)
        environment_offer(context, *entry, true);
    return 0;
}

static int prepare(void *data, struct context *context, struct error *err)
{
    (void)err;
    if (context->view.kept_home)
        files_remove_stale(data, context);
    return 0;
}

/* The home module has written the files by now. */
static int attach(void *data, struct context *context, struct error *err)
{
    (void)err;
    const struct carried *self = data;
    list_each(path, self->generated)
        kept_stamp(context, *path);
    return 0;
}

static void release(void *data, struct context *context)
{
    (void)context;
    (void)helper_kill(&((struct carried *)data)->reader);
}

const struct module settings_module = {
    .name = "settings",
    .size = sizeof(struct carried),
    .initial = &(const struct carried){.reader.channel = -1},
    .select = is_needed,
    .expose = expose,
    .plan = plan,
    .adjust = adjust,
    .prepare = prepare,
    .attach = attach,
    .release = release,
};
