#include "common/path.h"
#include "common/policies.h"
#include "launcher/core/pattern.h"
#include "launcher/modules/secrets/state.h"

/* A workload wrote the kept home, so the scanner reads it, and no link may lead out of it. */
int secrets_note_logins(struct context *context, const char *files, const char *inside,
                        struct error *err)
{
    struct pool *scratch = &context->scratch;
    struct scan_request request = {.inotify = -1};
    struct resolved place;
    policy_each(pattern, policy_credential_paths) {
        strings paths = {0};
        if (starts_with(*pattern, "~/"))
            paths = pattern_resolve(scratch, files, *pattern + strlen("~/"));
        list_each(path, paths) {
            if (resolve_existing(scratch, *path, &place) && path_within(place.path, files))
                list_add(scratch, request.roots, (struct scan_root){.path = place.path});
        }
    }
    struct scan_result result = {0};
    int scanned = request.roots.count > 0 ? scan_run(context, &request, &result, err) : 0;
    buf_free(&result.journal);
    if (scanned < 0)
        return -1;
    list_each(finding, result.findings) {
        if (finding->kind == FINDING_UNREAD)
            return fail(err, "L5: cannot search %s: %s", finding->path, strerror(finding->code));
        if (finding->kind != FINDING_SECRET || !resolve_existing(scratch, finding->path, &place) ||
            !path_within(place.path, files))
            continue;
        place.path = path_join(context->pool, inside, path_beneath(place.path, files));
        view_add_probe_path(context, PROBE_PATH_CREDENTIAL, &place);
    }
    return 0;
}
