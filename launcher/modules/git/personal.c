/* Acts on the records about the user's own settings. A path is taken only before the pre-run scan
 * has read anything that a workload could have written. */
#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/git/state.h"
#include "launcher/modules/settings/settings.h"

bool git_may_name_paths(const struct git_prerun_request *request)
{
    static const char *const words[] = {"hookspath", "sslca", "include"};
    list_each(variable, request->variables) {
        if (starts_with(*variable, "GIT_CONFIG_"))
            return true;
    }
    list_each(path, request->user_configs) {
        SCOPED(buf_free) struct buf text = {0};
        (void)file_read(AT_FDCWD, *path, GIT_CONFIG_MAX_BYTES, &text);
        array_each(word, words) {
            if (strcasestr(buf_text(&text), *word))
                return true;
        }
    }
    return false;
}

static bool show_hooks(struct context *context, const char *path)
{
    struct resolved place;
    if (!resolve_existing(context->pool, path, &place) ||
        !(S_ISDIR(place.status.st_mode) || S_ISREG(place.status.st_mode)) ||
        !view_may_show_unasked(&context->view, &place))
        return false;
    view_add_unasked(context, &place, BIND_TOOLCHAIN);
    return true;
}

bool git_handle_user_path(struct git *git, struct helper *helper, const struct git_record *record)
{
    struct context *context = git->context;
    const char *path = record->text;
    if (!path || *path != '/')
        return false;
    if (record->kind == RECORD_PLACE_CERTIFICATES) {
        bool is_known = strings_contain(&git->certificates, path);
        const char *inside = is_known ? settings_place_certificates(context, path) : NULL;
        return git_helper_reply(helper, (struct git_reply){0, inside}, -1);
    }
    if (!git->may_announce)
        return false;
    if (record->kind == RECORD_USER_HOOKS)
        return git_helper_reply(helper, (struct git_reply){show_hooks(context, path), NULL}, -1);
    strings_add_once(context->pool, &git->certificates, pool_copy(context->pool, path));
    return true;
}

const char *git_home_path(struct context *context, const char *name)
{
    return view_follow_links(context, path_join(context->pool, context->view.home, name));
}
