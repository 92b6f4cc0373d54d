#include "launcher/layers/git/unstage.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/layers/egress/child.h"
#include "launcher/layers/git/cat_file.h"
#include "launcher/sandbox/helper.h"

/* Or root would leave an index of its own in somebody else's repository. */
static int become_owner(const char *gitdir)
{
    struct stat status;
    if (stat(gitdir, &status) < 0)
        return -1;
    if (geteuid() != 0 || status.st_uid == 0)
        return 0;
    return setgroups(0, NULL) < 0 || setgid(status.st_gid) < 0 ? -1 : setuid(status.st_uid);
}

static _Noreturn void become_git(const char *program, int landlock_abi, const char *gitdir,
                                 const char *index, const strings *configs, const strings *paths)
{
    static const char *const command[] = {"update-index", "--force-remove", "--"};
    struct pool pool = {0};
    struct helper_access access = {.program = program};
    list_add(&pool, access.writable, gitdir);
    list_add(&pool, access.readable, git_repository_bare(&pool, gitdir).common);
    list_each(path, *configs)
        list_add(&pool, access.readable, *path);
    strings words = {0};
    array_each(word, command)
        list_add(&pool, words, *word);
    list_each(path, *paths)
        list_add(&pool, words, *path);
    if (become_owner(gitdir) < 0 || helper_detach(NULL, 0) < 0 ||
        helper_confine(landlock_abi, &access) < 0)
        child_give_up();
    git_exec(program, gitdir, index, words.items);
}

int git_unstage(const char *program, int landlock_abi, const char *gitdir, const char *index,
                const strings *configs, const strings *paths, struct error *err)
{
    if (!program)
        return fail(err, "git is not installed");
    pid_t git = fork();
    if (git < 0)
        return fail_errno(err, "cannot start git");
    if (git == 0)
        become_git(program, landlock_abi, gitdir, index, configs, paths);
    int status = child_wait(&git);
    return status == 0 ? 0 : fail(err, "git update-index failed");
}
