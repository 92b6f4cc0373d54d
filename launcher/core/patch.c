#include "launcher/core/patch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/core/find_git.h"

enum {
    MAX_PATCHES_AT_ONCE = 64
};

/* `git apply` takes no path outside the directory that it is run in, and none in a repository. */
const char *patch_name(const char *workspace, const char *path, mode_t after)
{
    if (!path_within(path, workspace) || streq(path, workspace))
        return NULL;
    const char *relative = path_beneath(path, workspace);
    const char *name = path_name(path);
    bool is_refused = strcasestr(relative - 1, "/.git/") || strcasecmp(name, ".git") == 0 ||
                      (S_ISLNK(after) && strcasecmp(name, ".gitmodules") == 0);
    return is_refused ? NULL : relative;
}

static int receive(struct pool *pool, struct helper *helper, struct patch_reply *reply,
                   struct error *err)
{
    SCOPED_CODEC decoder = {.pool = pool};
    if (codec_receive(&decoder, helper->channel, 2 * (size_t)PATCH_MAX_OUTPUT_BYTES, NULL) < 0)
        return errno == EPIPE ? helper_explain(helper, helper_kill(helper), err)
                              : fail_errno(err, "no answer from %s", helper->name);
    patch_transfer_reply(&decoder, reply);
    if (!codec_is_complete(&decoder) || (!reply->text && reply->kind != PATCH_END))
        return fail(err, "%s sent a reply that is not valid", helper->name);
    return reply->kind == PATCH_FAILURE ? fail(err, "%s", reply->text) : 0;
}

/* The helper is not given OUT, which may be a terminal that it could read. */
static int relay(struct helper *helper, int out,
                 void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err)
{
    for (bool is_whole = true;;) {
        SCOPED(pool_free) struct pool pool = {0};
        struct patch_reply reply = {0};
        if (receive(&pool, helper, &reply, err) < 0)
            return -1;
        if (reply.kind == PATCH_LEFT_OUT) {
            print("%s", reply.text);
            is_whole = false;
        } else if (reply.kind != PATCH_OUTPUT ||
                   fd_write_all(out, reply.text, strlen(reply.text)) < 0) {
            if (reply.kind == PATCH_OUTPUT && errno != EPIPE)
                return fail_errno(err, "the patch could not be written");
            return is_whole ? 0 : fail(err, "the patch is not whole");
        }
    }
}

/* Returns an empty directory, locked. One that a killed diff left is used again. */
static int claim_repository(struct pool *pool, const char *dir, const char **path)
{
    for (int i = 0; i < MAX_PATCHES_AT_ONCE; i++) {
        *path = pool_format(pool, "%s/patch%.0d", dir, i);
        if (mkdir(*path, 0700) < 0 && errno != EEXIST)
            return -1;
        SCOPED_FD fd = open(*path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
            status.st_nlink == 0)
            continue;
        tree_empty(fd);
        return fd_take(&fd);
    }
    return -1;
}

static bool is_needed(const struct patch_source *source)
{
    for (size_t i = 0; i < source->count; i++) {
        if (source->name(source->data, i))
            return true;
    }
    return false;
}

int patch_write(const struct patch_job *job, int out,
                void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err)
{
    if (!is_needed(&job->source))
        return 0;
    SCOPED(pool_free) struct pool pool = {0};
    (void)signal(SIGCHLD, SIG_DFL);
    struct patch_request patch = {job->source, find_git(&pool, &job->trees, err),
                                  .on_terminal = isatty(out)};
    if (!patch.git)
        return -1;
    SCOPED_FD repository = claim_repository(&pool, job->dir, &patch.repository);
    if (repository < 0)
        return fail_errno(err, "cannot write in %s", job->dir);

    struct helper_request request = {
        "astbox-patch",      CONFINE_BUILD,      .access.program = patch.git,
        .setup = job->setup, .main = patch_main, .data = &patch,
        .keep = &job->fd,    .keep_count = 1,    .has_stream = true};
    list_add(&pool, request.access.writable, patch.repository);
    list_add(&pool, request.access.readable, "/dev/urandom"); /* for git's temporary names */
    list_add(&pool, request.access.readable, job->dir);
    list_each(tree, job->trees)
        list_add(&pool, request.access.readable, *tree);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)fd_write_all(out, "\n", 1);
    struct helper helper = HELPER_UNSET;
    int result = helper_start(&request, &helper, err) < 0 ? -1 : relay(&helper, out, print, err);
    (void)helper_kill(&helper);
    tree_empty(repository);
    (void)rmdir(patch.repository);
    return result;
}
