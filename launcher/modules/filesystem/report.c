#include "launcher/core/report.h"

#include "common/path.h"
#include "launcher/modules/filesystem/parts.h"

/* A grant beside the workspace, such as ../backend, moves with it. */
static const char *name_of_bind(const struct filesystem *self, const struct context *context,
                                const struct bind *bind)
{
    const path_rules *grants = bind->writable ? &self->write : &self->read;
    list_each(grant, *grants) {
        if (!strstr(grant->value, ".."))
            continue;
        const char *given = path_tidy(context->pool, grant->value);
        const char *base = context->view.workspace;
        const char *rest = given;
        for (; path_within(rest, ".."); rest = path_beneath(rest, ".."))
            base = path_parent(context->pool, base);
        if (rest != given && streq(*rest ? path_join(context->pool, base, rest) : base, bind->path))
            return given;
    }
    return report_portable_path(context, bind->path);
}

static json_t *json_paths(const struct filesystem *self, const struct context *context)
{
    json_t *paths = json_object();
    if (!spec_confines_files(&context->spec))
        json_put_text(paths, "/", "write");
    list_each(bind, context->view.binds) {
        if (spec_confines_files(&context->spec) &&
            (bind->role == BIND_WORKSPACE || bind->role == BIND_GRANT))
            json_put_text(paths, name_of_bind(self, context, bind),
                          bind->writable ? "write" : "read");
    }
    return paths;
}

void filesystem_report(const void *data, const struct context *context, const struct report *report)
{
    const struct filesystem *self = data;
    const char *image = context->view.image.path;
    json_put(report->top, "rootfs", json_text(image));
    if (context->phase < PHASE_PLANNED)
        return;

    json_t *hidden = json_array();
    list_each(pattern, self->hide)
        json_add(hidden, json_text(report_portable_path(context, pattern->value)));
    json_put(report->configuration, "paths", json_paths(self, context));
    json_put(report->configuration, "hide", hidden);
    json_put_text(report->configuration, "rootfs",
                  image ? report_portable_path(context, image) : NULL);
    json_put_text(report->configuration, "user", self->as_root ? "root" : "caller");
}
