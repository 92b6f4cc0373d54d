#include "launcher/modules/hints/hints.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/path.h"
#include "common/secret.h"
#include "common/text.h"
#include "common/url.h"
#include "launcher/modules/blocks/blocks.h"

enum {
    MAX_HINTS = 5,
    MAX_WORDS = 512,
};

#define SHELL_SEPARATORS " \t\n\"'`;|&<>(),="

static void add_hint(struct context *context, const char *hint)
{
    if (hint && context->hints.count < MAX_HINTS)
        strings_add_once(context->pool, &context->hints, hint);
}

static bool holds_credentials(const struct view *view, const char *path)
{
    list_each(known, view->probe_paths) {
        if (known->kind == PROBE_PATH_CREDENTIAL && path_within(path, known->path))
            return true;
    }
    return false;
}

/* Whether it is one of the directories that lead to something that is shown. */
static bool leads_to_a_mount(const struct spec *spec, const char *path)
{
    list_each(mount, spec->mounts) {
        if (path_within(mount->path, path))
            return true;
    }
    return false;
}

static const char *describe_path(struct context *context, const char *path)
{
    struct pool *pool = context->pool;
    struct resolved place;
    if (!resolve_existing(pool, path, &place) || path_within(place.path, context->view.state))
        return NULL;
    const struct mount *mount = spec_mount_at(&context->spec, place.path);
    if (mount && mount->kind == MOUNT_MASK)
        return mount->protects && (!*mount->text || strstr(mount->text, SECRET_PLACEHOLDER_PREFIX))
                   ? pool_format(pool, "%s is masked in the sandbox: it is %s", path, mount->why)
                   : NULL;
    bool is_private = !mount || mount->kind == MOUNT_SCRATCH || mount->source;
    if (!is_private || leads_to_a_mount(&context->spec, place.path))
        return NULL;
    if (holds_credentials(&context->view, place.path))
        return pool_format(pool,
                           "%s is kept out of the sandbox, as a credential; --credential "
                           "lets a key be used unseen",
                           path);
    bool is_device = S_ISCHR(place.status.st_mode) || S_ISBLK(place.status.st_mode);
    return pool_format(pool, "%s is not in the sandbox; %s %s would show it", path,
                       is_device ? "--device" : "--read", place.path);
}

static void hint_for_path(struct context *context, const char *word)
{
    const char *path = NULL;
    struct error ignored;
    /* These name the standard streams, which the sandbox does have. */
    if (starts_with(word, "/dev/std") || starts_with(word, "/dev/fd") || starts_with(word, "/proc"))
        return;
    if (starts_with(word, "$HOME/"))
        word = pool_format(context->pool, "~%s", word + strlen("$HOME"));
    if (host_expand(context->pool, context->host, context->view.start_dir, word, &path, &ignored) ==
        0)
        add_hint(context, describe_path(context, path));
}

static void hint_for_program(struct context *context, const char *name)
{
    const char *search_path = getenv("PATH");
    strings dirs = text_split(context->pool, search_path ? search_path : "", ":");
    list_each(dir, dirs) {
        const char *path = path_join(context->pool, *dir, name);
        if (**dir == '/' && access(path, X_OK) == 0) {
            add_hint(context, describe_path(context, path));
            return;
        }
    }
}

static void hint_for_variable(struct context *context, const char *reference)
{
    const char *start = reference + (*reference == '{');
    size_t length = 0;
    while (isalnum((unsigned char)start[length]) || start[length] == '_')
        length++;
    const char *name = pool_copy_n(context->pool, start, length);
    const char *value = length > 1 ? getenv(name) : NULL;
    if (!value)
        return;
    list_each(entry, context->spec.environment) {
        if (starts_with(*entry, name) && (*entry)[length] == '=')
            return;
    }
    SCOPED(buf_free) struct buf entry = {0};
    buf_format(&entry, "%s=%s", name, value);
    add_hint(context,
             secret_in_variable(entry.data)
                 ? pool_format(context->pool,
                               "%s is kept out of the sandbox, as a secret; "
                               "--credential lets a key be used unseen",
                               name)
                 : pool_format(context->pool,
                               "%s is not set in the sandbox; --env %s would pass it", name, name));
}

static const char *host_in(struct pool *pool, const strings *words)
{
    list_each(word, *words) {
        struct url url;
        if (url_find(*word, "?#", &url) && url.host < url.rest)
            return pool_copy_n(pool, url.host, (size_t)(url.rest - url.host));
    }
    return "HOST";
}

static void stop(void *self, struct context *context)
{
    (void)self;
    if (context->outcome.reason != REASON_EXIT || context->outcome.exit_code == 0)
        return;
    strings words = {0};
    for (char *const *argument = context->command; *argument && words.count < MAX_WORDS;
         argument++) {
        strings pieces = text_split(context->pool, *argument, SHELL_SEPARATORS);
        if (pieces.count > 1 && strlen(*argument) < PATH_MAX)
            list_add(context->pool, words, *argument); /* a path may have spaces */
        for (size_t i = 0; i < pieces.count && words.count < MAX_WORDS; i++)
            list_add(context->pool, words, pieces.items[i]);
    }
    if (context->sandbox->tried_network && !blocks_have(context, BLOCK_HOST))
        add_hint(context, pool_format(context->pool,
                                      "the command tried the network, and this sandbox has none; "
                                      "--allow %s would allow it",
                                      host_in(context->pool, &words)));
    list_each(word, words) {
        if (strchr(*word, '$'))
            hint_for_variable(context, strchr(*word, '$') + 1);
        if (!spec_confines_files(&context->spec))
            continue;
        hint_for_path(context, *word);
        if (context->outcome.exit_code == EXIT_NOT_FOUND && !strchr(*word, '/'))
            hint_for_program(context, *word);
    }
}

const struct module hints_module = {.name = "hints", .stop = stop};
