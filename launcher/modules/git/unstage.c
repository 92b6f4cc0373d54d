#include "launcher/modules/git/unstage.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/helper.h"
#include "programs/git/cat_file.h"

struct unstaging {
    const char *program;
    const char *gitdir;
    const char *index;
    strings words;
};

/* Or root would leave an index of its own in somebody else's repository. */
static int become_owner(void *data, int channel)
{
    (void)channel;
    const char *gitdir = ((const struct unstaging *)data)->gitdir;
    struct stat status;
    if (stat(gitdir, &status) < 0)
        return -1;
    if (geteuid() != 0 || status.st_uid == 0)
        return 0;
    return setgroups(0, NULL) < 0 || setgid(status.st_gid) < 0 ? -1 : setuid(status.st_uid);
}

static int run_git(void *data, int channel)
{
    (void)channel;
    const struct unstaging *job = data;
    git_exec(job->program, job->gitdir, job->index, job->words.items);
}

int git_unstage(const char *program, const char *gitdir, const char *index, const strings *configs,
                const strings *paths, struct error *err)
{
    static const char *const command[] = {"update-index", "--force-remove", "--"};
    SCOPED(pool_free) struct pool pool = {0};
    if (!program)
        return fail(err, "git is not installed");
    struct unstaging job = {program, gitdir, index, {0}};
    struct helper_request request = {"astbox-git",          CONFINE_WRITE, {.program = program},
                                     become_owner,          run_git,       &job,
                                     .has_no_channel = true};
    list_add(&pool, request.access.writable, gitdir);
    list_add(&pool, request.access.readable, git_repository_bare(&pool, gitdir).common);
    list_each(path, *configs)
        list_add(&pool, request.access.readable, *path);
    array_each(word, command)
        list_add(&pool, job.words, *word);
    list_each(path, *paths)
        list_add(&pool, job.words, *path);
    struct helper git;
    if (helper_start(&request, &git, err) < 0)
        return -1;
    return helper_wait(&git) == 0 ? 0 : fail(err, "git update-index failed");
}
