/* Shows one more file or directory to a run in progress. Its fingerprint was measured without it,
 * so whatever would lower that is masked, or else the grant is refused. */
#include "common/path.h"
#include "launcher/modules/ask/ask.h"
#include "launcher/modules/git/git.h"
#include "launcher/modules/late_reads/late_reads.h"
#include "launcher/modules/secrets/secrets.h"

enum {
    MAX_READ_GRANTS = 32
};

struct late_reads {
    size_t count;
};

#define START_AGAIN "start a run with --read, and a target that allows it"

static int find_place(const struct context *context, const char *path, struct resolved *place,
                      struct error *err)
{
    if (path[0] != '/' || resolve_path(context->pool, path, place) < 0 || !place->exists)
        return fail(err, "cannot reach %s", path);
    if (!S_ISDIR(place->status.st_mode) && !S_ISREG(place->status.st_mode))
        return fail(err, "%s is neither a file nor a folder; " START_AGAIN, path);
    const struct link *link = view_untrusted_link(&context->view, place);
    if (link)
        return fail(err,
                    "%s is a link that a sandbox could have made; if you do mean %s, grant that",
                    link->path, place->path);
    return 0;
}

/* Returns 1 if PATH is shown already. */
static int check_free(const struct context *context, const char *path, struct error *err)
{
    const struct view *view = &context->view;
    const struct mount *under = spec_mount_at(&context->spec, path);
    if (path_within(path, view->state) || path_within(view->state, path))
        return fail(err, "%s would show astbox's own state", path);
    if (under && (under->kind == MOUNT_MASK || secrets_was_masked_late(context, path)))
        return fail(err, "%s is masked; " START_AGAIN, path);
    if (under && under->kind == MOUNT_BIND && !under->source)
        return 1;
    if (path_within(path, "/proc") || path_within(path, "/dev") || path_within(path, "/sys"))
        return fail(err, "%s cannot be granted, as the sandbox has its own", path);
    list_each(mount, context->spec.mounts) {
        if (path_within(mount->path, path))
            return fail(err, "the sandbox has something at %s already; grant what is beside that",
                        mount->path);
    }
    return 0;
}

static int show(struct late_reads *reads, struct context *context, const char *path,
                struct error *err)
{
    struct resolved place;
    int is_shown =
        find_place(context, path, &place, err) < 0 ? -1 : check_free(context, place.path, err);
    if (is_shown != 0)
        return is_shown;
    if (reads->count == MAX_READ_GRANTS)
        return fail(err, "it has been granted %d paths already", MAX_READ_GRANTS);
    if (secrets_show_late(context, &place, git_mask_configs, err) < 0)
        return -1;
    reads->count++;
    ask_note_read(context, place.path);
    return 1;
}

static bool is_wanted(void *self, struct context *context)
{
    (void)self;
    return ask_is_on(context);
}

static int plan(void *self, struct context *context, struct error *err)
{
    (void)self;
    (void)err;
    context->spec.takes_mounts = true;
    return 0;
}

static int grant(void *self, struct context *context, const struct grant *wanted, struct error *err)
{
    return wanted->kind == GRANT_READ ? show(self, context, wanted->argument, err) : 0;
}

const struct module late_reads_module = {
    .name = "late_reads",
    .size = sizeof(struct late_reads),
    .select = is_wanted,
    .plan = plan,
    .grant = grant,
};
