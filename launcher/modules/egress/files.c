/* The files that the exits depend on: those that the host trusts, and those that tell clients
 * inside where to go. */
#include <fcntl.h>
#include <sched.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/egress/internal.h"
#include "launcher/modules/egress/sources.h"

enum {
    MAX_HOSTS_BYTES = 16 * 1024 * 1024
};

/* The blocks module refuses every name there. */
#define NO_RESOLVER "nameserver 127.0.0.1\n"

/* PATH is often a link into /run, which is not shown. The file is then made there. */
static void replace_file(struct context *context, const char *path, const char *content)
{
    struct view *view = &context->view;
    struct resolved place;
    if (resolve_path(context->pool, path, &place) < 0)
        return;
    if (!view_bind_at(view, place.path)) {
        list_add(context->pool, view->generated_files,
                 (struct generated){place.path, content, "for the exits"});
        list_each(link, place.links)
            list_add(context->pool, view->links, *link);
    } else if (place.exists) {
        view_add_mask(context, &place, MASK_RESOLVER, content);
    } else if (!streq(content, NO_RESOLVER)) {
        context_warn(context, "the host has no %s, so names cannot be looked up inside", path);
    }
}

/* An image's own file is that of the machine that built it. */
static void replace_in_image(struct context *context, const char *path, bool from_host)
{
    SCOPED(buf_free) struct buf text = {0};
    if (from_host)
        (void)file_read(AT_FDCWD, path, MAX_HOSTS_BYTES, &text);
    list_add(context->pool, context->view.generated_files,
             (struct generated){path, pool_copy(context->pool, buf_text(&text)), "for the image"});
}

static void replace_resolver_files(struct context *context, const struct egress_plan *plan)
{
    bool has_own_network = context->spec.namespaces & CLONE_NEWNET;
    bool has_hosts = plan->hosts && *plan->hosts;
    if (has_own_network)
        replace_file(context, "/etc/resolv.conf",
                     plan->resolv_conf ? plan->resolv_conf : NO_RESOLVER);
    /* Of two generated files at one path, the later wins. */
    if (context->view.image.path && !(has_own_network && plan->resolv_conf))
        replace_in_image(context, "/etc/resolv.conf", !has_own_network);
    if (context->view.image.path && !has_hosts)
        replace_in_image(context, "/etc/hosts", true);
    if (!has_hosts)
        return;
    /* Ours come first, as the first line to name a host wins. */
    SCOPED(buf_free) struct buf hosts = {0};
    buf_add(&hosts, plan->hosts);
    (void)file_read(AT_FDCWD, "/etc/hosts", MAX_HOSTS_BYTES, &hosts);
    replace_file(context, "/etc/hosts", pool_copy(context->pool, hosts.data));
}

static void add_certificate_mount(struct context *context, const char *path,
                                  enum certificates which)
{
    list_add(context->pool, context->view.mounts,
             (struct mount){path, MOUNT_CERTIFICATES, "with the run's CA", .certificates = which});
}

/* Most clients are told of the certificates by variables. The rest look in the system's bundle. */
static void add_certificates(struct context *context, const struct egress_plan *plan)
{
    /* Where the host's own /run is shown, they still need a directory of ours. */
    list_each(bind, context->view.binds) {
        if (bind_is_asked_for(bind) && path_within("/run", bind->path)) {
            list_add(context->pool, context->view.mounts,
                     (struct mount){"/run", MOUNT_SCRATCH, "private", .writable = true});
            break;
        }
    }
    add_certificate_mount(context, plan->ca_path, CERTIFICATES_AUTHORITY);
    add_certificate_mount(context, plan->bundle_path, CERTIFICATES_BUNDLE);
    const char *bundle = sources_system_bundle();
    struct resolved place;
    if (bundle && resolve_existing(context->pool, bundle, &place))
        add_certificate_mount(context, place.path, CERTIFICATES_BUNDLE);
}

bool egress_read_certificates(const char *path, struct buf *pem)
{
    return sources_read_certificates(path, pem, &(struct error){0}) == 0;
}

const char *egress_bundle(struct context *context, const char *path)
{
    struct egress_plan *plan = &((struct egress *)context_module(context, &egress_module))->plan;
    if (plan->bundle_path && path)
        strings_add_once(context->pool, &plan->trust_files, path);
    return plan->bundle_path;
}

static int hide_source(struct context *context, const char *path, struct error *err)
{
    struct resolved file;
    if (!resolve_existing(context->pool, path, &file))
        return 0; /* reading it will fail, with a better message than ours */
    const struct link *link = view_untrusted_link(&context->view, &file);
    if (link)
        return fail_input(
            err, "%s is a link that a sandbox could have made; if the secret is in %s, name that",
            link->path, file.path);
    view_add_probe_path(context, PROBE_PATH_CREDENTIAL, &file);
    view_add_mask(context, &file, MASK_SECRET, "");
    view_keep_in_project(context, file.path);
    return 0;
}

/* A guard comes too late for a program that an earlier run put in PATH's way. */
static int check_programs(struct context *context, const struct egress_plan *plan,
                          struct error *err)
{
    const struct view *view = &context->view;
    list_each(route, plan->policy.config.routes) {
        const struct source *source = &route->from;
        struct resolved program;
        if (source->kind == SOURCE_COMMAND && source->found_in_path &&
            resolve_existing(context->pool, source->words.items[0], &program) &&
            (path_within(program.path, view->workspace) || view_is_writable(view, program.path) ||
             view_untrusted_link(view, &program)))
            return fail_input(err,
                              "%s: PATH finds %s, which a sandbox could have put there; name the "
                              "program by its full path",
                              route->origin, source->words.items[0]);
    }
    return 0;
}

int egress_plan_files(struct context *context, const struct egress_plan *plan, struct error *err)
{
    replace_resolver_files(context, plan);
    if (plan->ca_path && spec_can_mount(&context->spec))
        add_certificates(context, plan);
    list_each(path, plan->secret_paths) {
        if (hide_source(context, *path, err) < 0)
            return -1;
    }
    /* A command's arguments are listed too, and most of those are no files. */
    list_each(path, plan->trusted_paths) {
        struct stat status;
        if (checked_stat(*path, &status) == 0 && !S_ISDIR(status.st_mode) &&
            view_guard_trusted(context, *path, "trusted by a credential route", err) < 0)
            return -1;
    }
    return check_programs(context, plan, err);
}
