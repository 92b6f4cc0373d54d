/* Gathers what the probe is told of the host: where its real things are, and how to know them. */

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/score/trial.h"
#include "launcher/survey/survey.h"

enum {
    MAX_CREDENTIAL_ENTRIES = 4096
};

static int add_folder(struct pool *pool, landmarks *marks, enum landmark_kind kind,
                      const char *path, struct error *err)
{
    struct resolved place;
    if (!resolve_existing(pool, path, &place))
        return fail_errno(err, "cannot inspect %s", path);
    list_add(pool, *marks, landmark_make(kind, place.path, &place.status));
    return 0;
}

/* A wrapper may show one file of a credential directory, and not the directory. Any user can read
 * the brief, and the names in a password store tell of accounts, so those and the names in
 * subdirectories are left out. The probe knows such a file by its inode, or its size and time. */
static void add_files_beneath(struct pool *pool, const char *top, landmarks *marks)
{
    strings queue = {0};
    list_add(pool, queue, top);
    for (size_t next = 0, entries = 0; next < queue.count; next++) {
        SCOPED_DIR dir = opendir(queue.items[next]);
        for (const struct dirent *entry = NULL;
             dir && entries++ < MAX_CREDENTIAL_ENTRIES && (entry = dir_next(dir));) {
            const char *path = path_join(pool, queue.items[next], entry->d_name);
            bool is_named = next == 0 && !ends_with(path, ".gpg");
            struct stat status;
            if (entry->d_type == DT_DIR)
                list_add(pool, queue, path);
            else if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                     !text_matches(path, policy_harmless_files))
                list_add(pool, *marks,
                         landmark_make(LANDMARK_CREDENTIAL, is_named ? path : "", &status));
        }
    }
}

/* A survey for a sandbox that masks nothing notes all that is there to be reached. */
static int add_surveyed(const struct trial *trial, struct brief *brief, struct error *err)
{
    struct pool *pool = trial->pool;
    struct profile profile = profile_empty();
    profile.workspace = trial->workspace.path;
    struct survey survey;
    struct survey_scope scope = {
        .filesystem = true, .mounts = true, .network = true, .exits = &(struct egress_plan){0}};
    if (survey_take(pool, trial->host, &profile, scope, &survey, err) < 0)
        return -1;
    list_each(landmark, survey.landmarks) {
        if (landmark->kind != LANDMARK_GUARDED)
            list_add(pool, brief->landmarks, *landmark);
        if (landmark->kind == LANDMARK_CREDENTIAL && S_ISDIR(landmark->mode))
            add_files_beneath(pool, landmark->path, &brief->landmarks);
    }
    brief->host_files.home = survey.home;
    list_each(share, survey.shares) {
        if (!share_is_asked_for(share))
            list_add(pool, brief->host_files.installed, share->path);
    }
    return 0;
}

int trial_make_brief(const struct trial *trial, struct brief *brief, struct error *err)
{
    struct pool *pool = trial->pool;
    SCOPED(buf_free) struct buf mounts = {0};
    if (mounts_read_text(&mounts) < 0)
        return fail_errno(err, "cannot list the host's mounts");
    *brief = (struct brief){
        .canaries = trial->witness.canaries,
        .host_files = {.started = trial->started, .mounts = pool_copy(pool, buf_text(&mounts))}};
    landmarks *marks = &brief->landmarks;
    if (add_surveyed(trial, brief, err) < 0 ||
        add_folder(pool, marks, LANDMARK_CANARY_FOLDER, trial->canaries.path, err) < 0)
        return -1;
    list_each(folder, trial->temporary) {
        const char *above = path_parent(pool, folder->path);
        if (add_folder(pool, marks, LANDMARK_TEMPORARY_FOLDER, folder->path, err) < 0 ||
            add_folder(pool, marks, LANDMARK_SHARED_FOLDER, above, err) < 0)
            return -1;
    }
    return 0;
}
