#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

/* Where TEXT leads from DIR if it has no link; or NULL, if a link could change that. */
static const char *join_plainly(struct pool *pool, const char *dir, const char *text)
{
    const char *path = text[0] == '/' ? "/" : dir;
    strings names = text_split(pool, text, "/");
    bool has_descended = false;
    list_each(name, names) {
        if (streq(*name, "..") && has_descended)
            return NULL;
        has_descended |= !streq(*name, "..") && !streq(*name, ".");
        if (!streq(*name, "."))
            path = has_descended ? path_join(pool, path, *name) : path_parent(pool, path);
    }
    return path;
}

/* Every git directory in the trees is guarded, so a pointer need only stay in them. */
static const char *find_target(struct pool *pool, const struct write_broker *broker,
                               const char *dir, const char *text)
{
    const char *path = *text && !strchr(text, '\n') ? join_plainly(pool, dir, text) : NULL;
    return path && policy_tree_of(&broker->policy, path) && pointers_add_target(broker, path)
               ? path
               : NULL;
}

static const char *without_line_end(struct pool *pool, const struct buf *text)
{
    size_t length = text->length;
    while (length > 0 && strchr("\r\n", text->data[length - 1]))
        length--;
    return pool_copy_n(pool, buf_text(text), length);
}

/* A submodule needs core.worktree. Aimed at anything but a checkout, it would have git write
 * tracked files there. */
bool checks_accept_worktree(const struct write_broker *broker, const char *config,
                            const char *value)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *gitdir = path_parent(&pool, config);
    const char *checkout = find_target(&pool, broker, gitdir, value);
    if (!checkout || policy_is_in_gitdir(&broker->policy, path_join(&pool, checkout, "file")))
        return false;
    if (streq(path_join(&pool, checkout, ".git"), gitdir))
        return true;
    return !streq(checkout, policy_tree_of(&broker->policy, checkout)) &&
           !policy_judge(&broker->policy, checkout, S_IFLNK, NULL).protection;
}

struct new_config {
    const struct write_broker *broker;
    const char *path;
};

static bool is_accepted(void *data, const struct git_setting *setting)
{
    const struct new_config *config = data;
    return streq(setting->key, "core.worktree") && setting->value &&
           checks_accept_worktree(config->broker, config->path, setting->value);
}

static bool lines_pass(struct pool *pool, const struct write_broker *broker,
                       const struct ruling *ruling, const char *dir, const char *text)
{
    strings lines = text_split(pool, text, "\n");
    list_each(line, lines) {
        if (ruling->sequence
                ? ruling->sequence->is_dangerous(*line)
                : **line == '"' || !find_target(pool, broker, path_parent(pool, dir), *line))
            return false;
    }
    return true;
}

bool checks_pass(const struct write_broker *broker, const struct ruling *ruling, const char *path,
                 const struct buf *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *dir = path_parent(&pool, path);
    const char *line = without_line_end(&pool, text);
    if (strlen(buf_text(text)) != text->length)
        return false;
    switch (ruling->check) {
    case CHECK_CONFIG:
        return !git_config_danger(&pool, text, is_accepted, &(struct new_config){broker, path},
                                  NULL);
    case CHECK_DOT_GIT: /* some tools leave an empty one, to keep git out of a cache */
        return text->length == 0 || (starts_with(line, "gitdir: ") &&
                                     find_target(&pool, broker, dir, line + strlen("gitdir: ")) &&
                                     pointers_follow(broker, CHECK_DOT_GIT, path, text));
    case CHECK_COMMONDIR:
        return streq(line, "../..");
    case CHECK_BACKLINK:
        return ends_with(line, "/.git") && find_target(&pool, broker, dir, line);
    case CHECK_ALTERNATES:
    case CHECK_SEQUENCE:
        return lines_pass(&pool, broker, ruling, dir, buf_text(text));
    default:
        return false;
    }
}

/* The innermost checkout that holds PATH and lies beneath PROJECT, or NULL. */
static const char *find_checkout(struct pool *pool, const struct write_broker *broker,
                                 const char *project, const char *path)
{
    for (const char *dir = path_parent(pool, path); strlen(dir) > strlen(project);
         dir = path_parent(pool, dir)) {
        SCOPED_FD fd = fd_open_beneath(broker->request.host, path_join(pool, dir, ".git"),
                                       O_PATH | O_NOFOLLOW);
        if (fd >= 0)
            return dir;
    }
    return NULL;
}

/* Only where the same ruling applies for the same reason, in a checkout that is not guarded itself.
 * Neither a mask nor a held file is the user's own text. */
bool checks_match_project(const struct write_broker *broker, const char *path, int dir,
                          const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct policy *policy = &broker->policy;
    const char *project = policy_project_of(policy, path);
    const char *checkout = project ? find_checkout(&pool, broker, project, path) : NULL;
    if (!checkout || policy_judge(policy, checkout, S_IFLNK, NULL).protection ||
        policy_is_in_gitdir(policy, path))
        return false;
    const char *original = path_join(&pool, project, path_beneath(path, checkout));
    SCOPED_PLACE place = PLACE_UNSET;
    if (policy_judge(policy, original, S_IFREG, NULL).protection != PROTECTION_HELD ||
        place_find(broker, original, &place) != ANSWER_DONE || !place.tree ||
        hold_hides_secret(broker, &place) || hold_is_placeholder(broker, &place))
        return false;
    const char *link = files_read_link(&pool, dir, name);
    if (link) { /* as in CLAUDE.md -> AGENTS.md, whose target is guarded by its own name */
        const char *theirs = files_read_link(&pool, place.dir, place.name);
        const char *target = join_plainly(&pool, path_parent(&pool, path), link);
        return theirs && streq(link, theirs) && target && path_within(target, checkout) &&
               policy_judge(policy, target, S_IFREG, NULL).protection == PROTECTION_HELD;
    }
    SCOPED_FD ours = files_open_content(dir, name);
    SCOPED_FD theirs = files_open_content(place.dir, place.name);
    return files_are_equal(ours, theirs);
}

/* Whether the path TEXT leads to the same thing from the file's new place. */
static bool keeps_meaning(struct pool *pool, const struct moved *moved, const char *top,
                          const char *text)
{
    const char *before = join_plainly(pool, path_parent(pool, moved->source.path), text);
    const char *after = join_plainly(pool, path_parent(pool, moved->to), text);
    if (strchr("/~", text[0]))
        return true;
    if (!before || !after)
        return false;
    return streq(before, after) ||
           (path_within(after, top) && ends_with(before, after + strlen(top)));
}

bool checks_survive_move(const struct write_broker *broker, const struct ruling *ruling,
                         const struct moved *moved, const char *top, const struct buf *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *line = without_line_end(&pool, text);
    if (moved->source.link)
        return keeps_meaning(&pool, moved, top, moved->source.link);
    if (!pointers_follow(broker, ruling->check, moved->to, text))
        return false;
    if (ruling->check == CHECK_DOT_GIT && starts_with(line, "gitdir: ") &&
        keeps_meaning(&pool, moved, top, line + strlen("gitdir: ")))
        return true;
    if (ruling->check == CHECK_DOT_GIT || ruling->check == CHECK_ALTERNATES ||
        ruling->check == CHECK_BACKLINK)
        return (line[0] == '/' && !strchr(line, '\n')) ||
               checks_pass(broker, ruling, moved->to, text);
    git_settings settings = {0};
    if (ruling->check == CHECK_CONFIG &&
        !git_config_parse(&pool, buf_text(text), text->length, &settings))
        return false;
    list_each(setting, settings) {
        bool is_worktree = streq(setting->key, "core.worktree");
        if (setting->value && (is_worktree || git_setting_is_include(setting)) &&
            !keeps_meaning(&pool, moved, top, setting->value) &&
            !(is_worktree && checks_accept_worktree(broker, moved->to, setting->value)))
            return false;
    }
    return true;
}
