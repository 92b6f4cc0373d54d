/* A .git file or a core.worktree leads git to a path. It is checked when it is written, but git
 * follows it later. So that path is remembered, and no link may be put on the way to it. */
#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

#define GITDIR_PREFIX "gitdir: "

bool pointers_add_target(const struct write_broker *broker, const char *path)
{
    struct pointers *pointers = broker->pointers;
    if (!policy_tree_of(&broker->policy, path))
        return true;
    SCOPED(pool_free) struct pool scratch = {0};
    const char *folded = path_fold(&scratch, path);
    if (!strings_contain(&pointers->targets, folded))
        list_add(&pointers->pool, pointers->targets, pool_copy(&pointers->pool, folded));
    SCOPED_FD fd = fd_open_beneath(broker->request.host, path, O_PATH);
    return fd >= 0 || errno == ENOENT;
}

static const char *join(struct pool *pool, const char *dir, const char *text)
{
    const char *path = text[0] == '/' ? "/" : dir;
    strings names = text_split(pool, text, "/");
    list_each(name, names) {
        if (!streq(*name, "."))
            path = streq(*name, "..") ? path_parent(pool, path) : path_join(pool, path, *name);
    }
    return path;
}

static bool read_text(const struct write_broker *broker, const char *path, struct buf *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD dir = fd_open_beneath(broker->request.host, path_parent(&pool, path), O_PATH);
    return dir >= 0 && files_read_text(dir, path_name(path), text) == 0;
}

static bool follow_config(const struct write_broker *broker, const char *path,
                          const struct buf *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    git_settings settings = {0};
    (void)git_config_parse(&pool, buf_text(text), text->length, &settings);
    const char *worktree = git_config_get(&settings, "core.worktree");
    return !worktree ||
           pointers_add_target(broker, join(&pool, path_parent(&pool, path), worktree));
}

bool pointers_follow_gitdir(const struct write_broker *broker, const char *gitdir)
{
    static const char *const names[] = {"config", "config.worktree"};
    SCOPED(pool_free) struct pool pool = {0};
    bool is_clear = true;
    array_each(name, names) {
        SCOPED(buf_free) struct buf text = {0};
        const char *path = path_join(&pool, gitdir, *name);
        is_clear &= !read_text(broker, path, &text) || follow_config(broker, path, &text);
    }
    return is_clear;
}

bool pointers_follow(const struct write_broker *broker, enum check check, const char *path,
                     const struct buf *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (check == CHECK_CONFIG)
        return follow_config(broker, path, text);
    if (check != CHECK_DOT_GIT || !starts_with(buf_text(text), GITDIR_PREFIX))
        return true;
    const char *target = buf_text(text) + strlen(GITDIR_PREFIX);
    const char *gitdir =
        join(&pool, path_parent(&pool, path), pool_copy_n(&pool, target, strcspn(target, "\r\n")));
    bool is_clear = pointers_add_target(broker, gitdir);
    return pointers_follow_gitdir(broker, gitdir) && is_clear;
}

/* Those that exist are the user's, or were checked by an earlier run. */
void pointers_open(struct write_broker *broker)
{
    broker->pointers = pool_alloc(&broker->pool, sizeof *broker->pointers);
    *broker->pointers = (struct pointers){0};
    list_each(dir, broker->rules->repositories) {
        SCOPED(pool_free) struct pool pool = {0};
        SCOPED(buf_free) struct buf text = {0};
        const char *dot_git = path_join(&pool, *dir, ".git");
        if (read_text(broker, dot_git, &text))
            (void)pointers_follow(broker, CHECK_DOT_GIT, dot_git, &text);
        else
            (void)pointers_follow_gitdir(broker, dot_git);
        (void)pointers_follow_gitdir(broker, *dir);
    }
}

enum answer pointers_admit_link(struct write_broker *broker, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *folded = path_fold(&pool, path);
    list_each(target, broker->pointers->targets) {
        if (!path_within(*target, folded))
            continue;
        supervisor_tell(&broker->supervisor, WRITES_REFUSED, 0, path,
                        "it is a link, and a repository points git through it");
        return answer_error(EACCES);
    }
    return ANSWER_DONE;
}
