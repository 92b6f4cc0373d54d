/* In astbox-project: the files that a project's profile refers to. */
#include <fcntl.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/resolve.h"
#include "launcher/cli/project.h"
#include "launcher/core/pattern.h"

/* The real path that one of git's files of a single line holds, after PREFIX; or NULL. */
static const char *read_git_path(struct pool *pool, const char *file, const char *prefix)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, file, PATH_MAX, &text) < 0 || !starts_with(buf_text(&text), prefix))
        return NULL;
    const char *line = buf_text(&text) + strlen(prefix);
    const char *path = pool_copy_n(pool, line, strcspn(line, "\r\n"));
    struct resolved place;
    return resolve_existing(pool, path_join(pool, path_parent(pool, file), path), &place)
               ? place.path
               : NULL;
}

/* Any directory can claim to be a worktree, so the repository must say so too. */
int project_read_repository(const struct project_job *job, strings *out, struct error *err)
{
    struct pool *pool = job->invocation->pool;
    const char *dot_git = path_join(pool, job->checkout->top, ".git");
    const char *own = read_git_path(pool, dot_git, "gitdir: ");
    const char *back = own ? read_git_path(pool, path_join(pool, own, "gitdir"), "") : NULL;
    (void)err;
    if (back && streq(back, dot_git) && streq(path_name(path_parent(pool, own)), "worktrees"))
        list_add(pool, *out, own);
    return 0;
}

/* A credential has its command as "command:[...]", or in a mapping. */
static bool read_command_source(struct pool *pool, const struct node *from, struct node *words)
{
    static const char prefix[] = "command:";
    const struct node *listed = node_find(from, "command");
    struct error ignored; /* the credential's own parser says what is wrong */
    if (listed)
        *words = *listed;
    else if (from->kind != NODE_TEXT || !starts_with(from->text, prefix) ||
             document_parse(pool, "", from->text + strlen(prefix),
                            strlen(from->text) - strlen(prefix), words, &ignored) < 0)
        return false;
    words->origin = from->origin;
    return true;
}

static void add_host_commands(struct pool *pool, const struct node *node, struct node *found)
{
    list_each(child, node->children) {
        struct node words = *child;
        if (node->kind == NODE_MAP &&
            (streq(child->key, "hook") ||
             (streq(child->key, "from") && read_command_source(pool, child, &words))))
            list_add(pool, found->children, words);
        else if (!streq(child->key, "env"))
            add_host_commands(pool, child, found);
    }
}

node_list project_host_commands(struct pool *pool, const struct node *document)
{
    struct node found = {.kind = NODE_LIST};
    add_host_commands(pool, document, &found);
    return node_items(&found);
}

/* A walk through the profile and those of the project's that it extends. */
struct survey {
    struct pool *pool;
    const struct host *host;
    const struct checkout *checkout;
    const char *top; /* the checkout's, or a copy of it */
    strings names;
    strings patterns; /* that they hide */
    struct error *err;
};

/* Sets *NAME to that of the project's file which WORD names from DIR, or to NULL if there is none.
 * The copy holds only regular files, and stands only for relative paths. */
static int find_file(struct survey *survey, const char *dir, const char *word, const char *origin,
                     const char **name)
{
    struct resolved place;
    *name = NULL;
    if (resolve_path(survey->pool, host_profile_path(survey->pool, survey->host, dir, word),
                     &place) < 0)
        return 0;
    /* Also if there is no such file yet, as a run could make it. */
    if (word[0] == '/' || starts_with(word, "~/"))
        return path_within(place.path, survey->checkout->top)
                   ? fail_input(survey->err, "%s: %s is in the project; name it by a relative path",
                                origin, word)
                   : 0;
    if (!place.exists)
        return 0;
    if (place.links.count > 0)
        return fail_input(survey->err, "%s: %s is a link; name what it leads to, %s", origin,
                          place.links.items[0].path, place.path);
    if (!S_ISREG(place.status.st_mode))
        return 0;
    if (!path_within(place.path, survey->top))
        return fail_input(survey->err, "%s: %s is outside the project; name it as %s", origin, word,
                          place.path);
    *name = path_beneath(place.path, survey->top);
    return 0;
}

static int add_name(struct survey *survey, const char *name)
{
    strings_add_once(survey->pool, &survey->names, name);
    if (survey->names.count > TRUSTED_MAX_FILES)
        return fail_input(survey->err, "the profile refers to more than %d of the project's files",
                          TRUSTED_MAX_FILES);
    return 0;
}

/* Any word may name a script or its settings, also in the form --option=PATH. */
static int add_words(struct survey *survey, const char *dir, const struct node *words)
{
    node_list items = node_items(words);
    list_each(item, items) {
        const char *word = item->kind == NODE_TEXT ? item->text : "";
        const char *name = NULL;
        if (word[0] == '-' && strchr(word, '='))
            word = strchr(word, '=') + 1;
        if (find_file(survey, dir, word, words->origin, &name) < 0 ||
            (name && add_name(survey, name) < 0))
            return -1;
    }
    return 0;
}

static int add_used_files(struct survey *survey, const char *dir, const struct node *document)
{
    node_list commands = project_host_commands(survey->pool, document);
    list_each(command, commands) {
        if (add_words(survey, dir, command) < 0)
            return -1;
    }
    node_list routes = node_items(node_find(document, "credentials"));
    list_each(route, routes) {
        if (add_words(survey, dir, node_find(route, "ca_file")) < 0)
            return -1;
    }
    return 0;
}

static int add_profile(struct survey *survey, const char *name);

static int add_parent(struct survey *survey, const char *dir, const struct node *parent)
{
    const char *name = NULL;
    if (parent->kind != NODE_TEXT || !library_is_file(parent->text))
        return 0;
    if (find_file(survey, dir, parent->text, parent->origin, &name) < 0 || !name)
        return fail_input(survey->err,
                          "%s: %s is not the relative path of a file in the project, through no "
                          "link; extend any other profile by its name",
                          parent->origin, parent->text);
    return strings_contain(&survey->names, name) ? 0 : add_profile(survey, name);
}

/* It goes on past an error, so that one mistake does not uncover what the rest hides. */
static int add_profile(struct survey *survey, const char *name)
{
    struct pool *pool = survey->pool;
    struct trusted_file file;
    struct node document;
    if (add_name(survey, name) < 0)
        return -1;
    if (trusted_file_read(pool, survey->top, name, &file) < 0)
        return errno == ELOOP || errno == EINVAL
                   ? fail_input(survey->err, "%s is not a regular file", name)
                   : fail_input_errno(survey->err, "cannot read %s", name);
    int result = document_parse(pool, name, file.bytes, file.length, &document, survey->err);
    if (result < 0)
        return -1;
    node_list hidden = node_items(node_find(node_find(&document, "filesystem"), "hide"));
    list_each(item, hidden) {
        if (item->kind == NODE_TEXT)
            list_add(pool, survey->patterns, item->text);
    }
    const char *dir = path_parent(pool, path_join(pool, survey->top, name));
    node_list parents = node_items(node_find(&document, "extends"));
    list_each(parent, parents)
        result |= add_parent(survey, dir, parent);
    return result < 0 ? -1 : add_used_files(survey, dir, &document);
}

static struct survey survey_new(const struct project_job *job, struct error *err)
{
    return (struct survey){job->invocation->pool, &job->invocation->host, job->checkout,
                           job->trust ? job->trust->copy : job->checkout->top, .err = err};
}

int project_list_files(const struct project_job *job, strings *out, struct error *err)
{
    struct survey survey = survey_new(job, err);
    if (add_profile(&survey, job->profile) < 0)
        return -1;
    *out = survey.names;
    return 0;
}

int project_list_hidden(const struct project_job *job, strings *out, struct error *err)
{
    struct survey survey = survey_new(job, err);
    (void)add_profile(&survey, job->profile);
    list_each(pattern, survey.patterns) {
        strings paths = pattern_resolve(survey.pool, job->checkout->dir, *pattern);
        list_each(path, paths) {
            struct resolved place;
            if (resolve_existing(survey.pool, *path, &place) &&
                path_within(place.path, job->checkout->top))
                list_add(survey.pool, *out, place.path);
        }
    }
    return 0;
}
