/* The CAs that the user's settings name. One that the sandbox cannot read where it is gets a copy,
 * of the certificates alone, since the same file may hold a private key. */
#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/modules/egress/egress.h"
#include "launcher/modules/settings/state.h"

#define COPIES "/run/astbox/certificates"
#define WHY "CAs that your settings name"

enum {
    MAX_PLACES = 64,
    MAX_FILES_IN_A_DIRECTORY = 1000,
};

static bool copy_file(struct context *context, const char *from, const char *to)
{
    SCOPED(buf_free) struct buf pem = {0};
    if (!egress_read_certificates(from, &pem))
        return false;
    const char *text = pool_copy(context->pool, pem.data);
    list_add(context->pool, context->view.mounts,
             (struct mount){to, MOUNT_FILE, WHY, .text = text});
    return true;
}

/* OpenSSL looks for a hash of the subject as the name, and Go and rustls read every file. */
static bool copy_directory(struct context *context, const char *from, const char *to)
{
    SCOPED_DIR dir = checked_opendir(from);
    size_t seen = 0;
    bool has_any = false;
    for (const struct dirent *entry = NULL;
         dir && seen++ < MAX_FILES_IN_A_DIRECTORY && (entry = dir_next(dir));) {
        struct resolved file;
        if (settings_resolve(context, path_join(&context->scratch, from, entry->d_name), &file) &&
            S_ISREG(file.status.st_mode))
            has_any |= copy_file(context, file.path, path_join(context->pool, to, entry->d_name));
    }
    return has_any;
}

static const char *copy(struct context *context, const struct resolved *place, size_t number)
{
    const struct spec *spec = &context->spec;
    const char *dir = spec_can_mount(spec)
                          ? COPIES
                          : path_join(context->pool, spec->private_dir, "tmp/.certificates");
    bool is_directory = S_ISDIR(place->status.st_mode);
    const char *to =
        pool_format(context->pool, "%s/%zu%s", dir, number, is_directory ? "" : ".pem");
    /* Where the host's /run is shown, nothing can be made in it. */
    if (spec_can_mount(spec) && view_bind_at(&context->view, COPIES))
        return NULL;
    return (is_directory ? copy_directory : copy_file)(context, place->path, to) ? to : NULL;
}

const char *settings_place_certificates(struct context *context, const char *path)
{
    struct carried *self = context_module(context, &settings_module);
    struct resolved place;
    if (!settings_resolve(context, path, &place) || self->certificates.count == MAX_PLACES ||
        !(S_ISREG(place.status.st_mode) || S_ISDIR(place.status.st_mode)))
        return NULL;
    list_each(known, self->certificates) {
        if (streq(known->outside, place.path))
            return known->inside;
    }
    /* The proxy must not come to trust a CA that an earlier run could have written. */
    bool is_users_own = !view_is_writable(&context->view, place.path) &&
                        !path_within(place.path, context->view.workspace);
    const char *inside = S_ISREG(place.status.st_mode)
                             ? egress_bundle(context, is_users_own ? place.path : NULL)
                             : NULL;
    if (!inside)
        inside = settings_is_shown(context, &place)
                     ? place.path
                     : copy(context, &place, self->certificates.count + 1);
    if (!inside && S_ISREG(place.status.st_mode))
        settings_say(context, pool_format(context->pool,
                                          "no PEM certificate could be copied from %s, so its CAs "
                                          "are not trusted inside; --read shows the file",
                                          place.path));
    list_add(context->pool, self->certificates, (struct placed){place.path, inside});
    return inside;
}

const char *certificates_move(struct context *context, const char *value)
{
    if (*value != '/')
        return *value ? value : NULL; /* a path in the workspace, or conda's "true" */
    SCOPED(buf_free) struct buf list = {0};
    strings paths = text_split(&context->scratch, value, ":");
    list_each(path, paths) {
        const char *inside = settings_place_certificates(context, *path);
        if (inside)
            buf_format(&list, "%s%s", list.length ? ":" : "", inside);
    }
    return list.length ? pool_copy(context->pool, list.data) : NULL;
}
