#include "launcher/layers/secrets/logins.h"

#include "common/path.h"
#include "common/policies.h"
#include "launcher/host/pattern.h"

int logins_note(struct pool *pool, struct survey *survey, const char *files, const char *inside,
                struct error *err)
{
    SCOPED(pool_free) struct pool scratch = {0};
    struct scan_request request = {
        .cache = survey->scan.cache,
        .landlock_abi = survey->scan.landlock_abi,
        .inotify = -1,
    };
    policy_each(pattern, policy_credential_paths) {
        strings paths = {0};
        if (starts_with(*pattern, "~/"))
            paths = pattern_resolve(&scratch, files, *pattern + strlen("~/"));
        list_each(path, paths) {
            struct resolved place;
            if (resolve_existing(&scratch, *path, &place) && path_within(place.path, files))
                list_add(&scratch, request.roots, (struct scan_root){.path = place.path});
        }
    }
    struct scan_result result = {0};
    if (request.roots.count > 0 && scan_run(&scratch, &request, &result, err) < 0)
        return -1;
    list_each(finding, result.findings) {
        struct stat status;
        if (finding->kind == FINDING_UNREAD)
            return fail(err, "L5: cannot search %s: %s", finding->path, strerror(finding->code));
        if (finding->kind == FINDING_SECRET && path_within(finding->path, files) &&
            lstat(finding->path, &status) == 0)
            list_add(pool, survey->landmarks,
                     landmark_make(LANDMARK_CREDENTIAL,
                                   path_join(pool, inside, path_beneath(finding->path, files)),
                                   &status));
    }
    return 0;
}
