/* The entry points of the pre-run scan, and of the helpers that confirm what it claims. */
#include "programs/git/prerun.h"

#include "common/checked.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/text.h"

static int confine_to_requested_binds(const struct prerun_scan *scan)
{
    /* A hook outside the sandbox may be a link to a script inside, so any directory may be listed.
     */
    struct helper_access access = {0};
    list_add(scan->pool, access.listable, "/");
    list_each(bind, scan->request.binds) {
        if (bind->is_requested)
            list_add(scan->pool, access.readable, bind->path);
    }
    return helper_confine(CONFINE_INSPECT, &access);
}

static int take_steps(struct prerun_scan *scan)
{
    guard_own_repository(scan);
    for (;;) {
        SCOPED_CODEC decoder = {.pool = scan->pool};
        struct git_step step = {0};
        (void)outbox_finish(&scan->outbox);
        if (codec_receive(&decoder, scan->outbox.channel, SIZE_MAX, NULL) < 0)
            return EXIT_REFUSED;
        git_transfer_step(&decoder, &step);
        guard_nested_repositories(scan, &step);
        if (step.is_last) {
            generate_git_files(scan, &step);
            return outbox_finish(&scan->outbox);
        }
    }
}

int git_prerun_main(void *data, int channel)
{
    struct pool pool = {0};
    struct prerun_scan scan = {&pool,
                               *(const struct git_prerun_request *)data,
                               {.channel = channel},
                               .opener = {prerun_open, &scan}};
    prerun_find_installations(&scan);
    prerun_cache_user_files(&scan);
    if (scan.request.announces_paths)
        (void)outbox_finish(&scan.outbox);
    if (confine_to_requested_binds(&scan) < 0)
        helper_give_up();
    return take_steps(&scan);
}

static bool encloses(struct pool *pool, const struct git_repository *repository,
                     const char *workspace)
{
    bool is_plain = streq(repository->common, path_join(pool, repository->worktree, ".git")) &&
                    streq(repository->gitdir, repository->common);
    return (is_plain || git_repository_points_back(pool, repository)) &&
           git_repository_tracks_beneath(pool, repository, workspace);
}

int git_confirm_main(void *data, int channel)
{
    const struct git_confirm_request *request = data;
    const struct git_record *claim = request->claim;
    struct pool pool = {0};
    struct git_repository found = {0};
    bool is_own = streq(claim->path, request->workspace);
    bool is_true = false;
    if (is_own) {
        found = git_repository_bare(&pool, NULL, claim->gitdir);
        found.worktree = request->workspace;
        is_true = git_repository_points_back(&pool, &found);
    } else {
        is_true = git_repository_open(&pool, NULL, claim->path, &found);
    }
    struct outbox outbox = {.channel = channel};
    struct buf index = {0};
    if (is_true && request->index >= 0 &&
        git_repository_narrow_index(&pool, &found, request->workspace, &index))
        (void)checked_note(fd_write_all(request->index, index.data, index.length),
                           "a copy of git's index");
    if (is_true && streq(found.gitdir, claim->gitdir) && streq(found.common, claim->common))
        outbox_add(&outbox, (struct git_record){
                                RECORD_CHECKOUT,
                                .number = is_own || encloses(&pool, &found, request->workspace)});
    return outbox_finish(&outbox);
}

int git_alternates_main(void *data, int channel)
{
    struct pool pool = {0};
    struct buf text = {0};
    struct outbox outbox = {.channel = channel};
    (void)checked_note(fd_read_all(*(const int *)data, GIT_CONFIG_MAX_BYTES, &text),
                       "git's list of alternates");
    strings lines = text_split(&pool, buf_text(&text), "\n");
    list_each(line, lines) {
        if (**line != '#')
            outbox_add(&outbox, (struct git_record){RECORD_ALTERNATES, .text = *line});
    }
    return outbox_finish(&outbox);
}
