/* How the pre-run scan reads the files that lie outside the workspace and the grants. A
 * configuration there may hold a secret, so the scan gets only the settings that it needs. */
#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/git/prerun.h"

const struct git_bind *prerun_bind_at(const struct prerun_scan *scan, const char *path)
{
    const struct git_bind *innermost = NULL;
    list_each(bind, scan->request.binds) {
        if (path_within(path, bind->path) &&
            (!innermost || strlen(bind->path) >= strlen(innermost->path)))
            innermost = bind;
    }
    return innermost;
}

/* PATH starts with a tilde. */
static const char *expand_home(struct prerun_scan *scan, const char *path)
{
    size_t length = strcspn(path, "/");
    const char *home = scan->request.home;
    if (length > 1) {
        struct git_record request = {RECORD_HOME_OF,
                                     .text = pool_copy_n(scan->pool, path + 1, length - 1)};
        home = outbox_ask(&scan->outbox, scan->pool, request, NULL).text;
    }
    return home ? pool_format(scan->pool, "%s%s", home, path + length) : NULL;
}

strings prerun_expand(struct prerun_scan *scan, const char *base, const char *path)
{
    struct pool *pool = scan->pool;
    strings paths = {0};
    const char *in_home = *path == '~' ? expand_home(scan, path) : NULL;
    if (in_home) {
        list_add(pool, paths, in_home);
    } else if (starts_with(path, GIT_PREFIX_MARK)) {
        list_each(prefix, scan->prefixes)
            list_add(pool, paths, path_join(pool, *prefix, path + strlen(GIT_PREFIX_MARK)));
    } else if (*path && (base || *path == '/')) {
        list_add(pool, paths, path_join(pool, base, path));
    }
    return paths;
}

/* A file of patterns that the user has for every repository. */
struct user_list {
    const char *key;
    const char *usual; /* beneath $XDG_CONFIG_HOME */
};

static const struct user_list ignores = {"core.excludesfile", "git/ignore"};
static const struct user_list attributes = {"core.attributesfile", "git/attributes"};

static const struct user_list *user_list_for(const char *key)
{
    return streq(key, ignores.key) ? &ignores : streq(key, attributes.key) ? &attributes : NULL;
}

static void keep_if_needed(struct pool *pool, struct git_setting setting, struct buf *kept)
{
    static const char *const facts[] = {"extensions.objectformat", "remote.*.url", NULL};
    if (git_setting_is_personal(&setting) || git_setting_is_include(&setting) ||
        user_list_for(setting.key) || streq(setting.key, "core.hookspath") ||
        (text_matches(setting.key, facts) && git_setting_redact(pool, &setting))) {
        git_config_write(kept, &setting);
        return;
    }
    personal_keep(pool, &setting, kept);
    git_targets targets = git_setting_targets(pool, &setting);
    list_each(target, targets) {
        struct git_setting bare = git_target_as_setting(target);
        if (!git_setting_is_secret(&bare))
            git_config_write(kept, &bare);
    }
}

/* The result fails to parse if TEXT does, so that the same warning is given. */
static void filter_config(const struct buf *text, bool is_read, struct buf *kept)
{
    SCOPED(pool_free) struct pool pool = {0};
    git_settings settings = {0};
    bool is_whole = is_read && git_config_parse(&pool, buf_text(text), text->length, &settings);
    list_each(setting, settings)
        keep_if_needed(&pool, *setting, kept);
    buf_add(kept, is_whole ? "" : "[");
}

int git_filter_main(void *data, int channel)
{
    struct buf text = {0};
    struct buf kept = {0};
    struct outbox outbox = {.channel = channel};
    int result = fd_read_all(*(const int *)data, GIT_CONFIG_MAX_BYTES, &text);
    filter_config(&text, checked_note(result, "a file that git's configuration includes") == 0,
                  &kept);
    outbox_add(&outbox, (struct git_record){RECORD_CONFIG, .content = buf_text(&kept)});
    return outbox_finish(&outbox);
}

static bool read_cached(const struct prerun_scan *scan, const char *path, struct buf *text)
{
    list_each(file, scan->cache) {
        if (streq(file->path, path)) {
            buf_add(text, file->text);
            return true;
        }
    }
    return false;
}

static bool is_requested(const struct prerun_scan *scan, const char *path)
{
    list_each(bind, scan->request.binds) {
        if (bind->is_requested && path_within(path, bind->path))
            return true;
    }
    return false;
}

/* SETTING is the value of LIST's key, or NULL. */
static strings user_list_paths(struct prerun_scan *scan, const struct user_list *list,
                               const char *setting)
{
    if (setting && starts_with(setting, GIT_OPTIONAL_MARK))
        setting += strlen(GIT_OPTIONAL_MARK);
    return setting ? prerun_expand(scan, NULL, setting)
                   : prerun_expand(scan, scan->request.config_home, list->usual);
}

static void guard_user_list(struct prerun_scan *scan, const struct user_list *list,
                            const char *setting)
{
    strings paths = user_list_paths(scan, list, setting);
    list_each(path, paths)
        guard_path(scan, *path, GUARD_CONFIG);
}

void prerun_guard_user_lists(struct prerun_scan *scan, const struct git_setting *setting)
{
    if (!setting) {
        guard_user_list(scan, &ignores, NULL);
        guard_user_list(scan, &attributes, NULL);
    } else if (setting->value && user_list_for(setting->key)) {
        guard_user_list(scan, user_list_for(setting->key), setting->value);
    }
}

/* Its content is copied into the sandbox, so a link that a workload could have made is refused. A
 * workspace that is read-only today may have been written by an earlier run. */
static const char *find_user_list(struct prerun_scan *scan, const struct user_list *list,
                                  const char *setting)
{
    strings paths = user_list_paths(scan, list, setting);
    struct resolved file;
    if (paths.count == 0 || !resolve_existing(scan->pool, paths.items[0], &file))
        return NULL;
    list_each(link, file.links) {
        const struct git_bind *bind = prerun_bind_at(scan, link->path);
        if (!(bind && streq(bind->path, "/")) &&
            (path_within(link->path, scan->request.workspace) || (bind && bind->is_writable)))
            return NULL;
    }
    return file.path;
}

static void read_user_list(struct prerun_scan *scan, const struct user_list *list, struct buf *text)
{
    const char *path = find_user_list(scan, list, git_config_get(&scan->user_settings, list->key));
    if (path && !read_cached(scan, path, text))
        (void)git_read(&scan->opener, path, GIT_CONFIG_MAX_BYTES, text);
}

void prerun_read_user_ignores(struct prerun_scan *scan, struct buf *text)
{
    read_user_list(scan, &ignores, text);
}

void prerun_read_user_attributes(struct prerun_scan *scan, struct buf *text)
{
    read_user_list(scan, &attributes, text);
}

static void cache_user_list(struct prerun_scan *scan, const struct user_list *list,
                            const char *setting)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *path = find_user_list(scan, list, setting);
    if (path && !is_requested(scan, path) && git_read(NULL, path, GIT_CONFIG_MAX_BYTES, &text) == 0)
        list_add(scan->pool, scan->cache,
                 (struct cached_file){path, pool_copy(scan->pool, buf_text(&text))});
}

static void cache_config(struct prerun_scan *scan, const char *path, int depth);

/* DIR holds the file that has SETTINGS. */
static void cache_named_files(struct prerun_scan *scan, const git_settings *settings,
                              const char *dir, int depth)
{
    list_each(setting, *settings) {
        if (git_setting_is_include(setting)) {
            strings paths = prerun_expand(scan, dir, setting->value);
            list_each(path, paths)
                cache_config(scan, *path, depth + 1);
        } else if (setting->value && user_list_for(setting->key)) {
            cache_user_list(scan, user_list_for(setting->key), setting->value);
        } else {
            personal_announce(scan, setting);
        }
    }
}

/* A file that is shown is cached whole, so that its secrets can be masked. */
static void cache_config(struct prerun_scan *scan, const char *path, int depth)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf kept = {0};
    struct resolved file;
    if (depth > GIT_MAX_INCLUDE_DEPTH || !resolve_existing(scan->pool, path, &file) ||
        is_requested(scan, file.path) || read_cached(scan, file.path, &text) ||
        git_read(NULL, file.path, GIT_CONFIG_MAX_BYTES, &text) < 0)
        return;
    if (prerun_bind_at(scan, file.path))
        buf_format(&kept, "%s%s", buf_text(&text),
                   strlen(buf_text(&text)) < text.length ? "\n[" : "");
    else
        filter_config(&text, true, &kept);
    list_add(scan->pool, scan->cache,
             (struct cached_file){file.path, pool_copy(scan->pool, buf_text(&kept))});

    git_settings settings = {0};
    (void)git_config_parse(&scratch, buf_text(&kept), kept.length, &settings);
    cache_named_files(scan, &settings, path_parent(&scratch, path), depth);
}

static void cache_environment(struct prerun_scan *scan)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf kept = {0};
    const strings *variables = &scan->request.variables;
    if (variables->count == 0)
        return;
    git_settings settings = prerun_environment_settings(&scratch, variables->items);
    list_each(setting, settings)
        keep_if_needed(&scratch, *setting, &kept);
    list_each(variable, *variables)
        explicit_bzero((char *)*variable, strlen(*variable));
    (void)git_config_parse(scan->pool, buf_text(&kept), kept.length, &scan->environment);
    cache_named_files(scan, &scan->environment, scan->request.workspace, 0);
}

void prerun_cache_user_files(struct prerun_scan *scan)
{
    list_each(path, scan->user_configs)
        cache_config(scan, *path, 0);
    cache_environment(scan);
    cache_user_list(scan, &ignores, NULL);
    cache_user_list(scan, &attributes, NULL);
}

/* Returns a descriptor; or -1, with errno or with *FILTERED set. */
static int ask_for(struct prerun_scan *scan, const char *path, const char **filtered)
{
    struct resolved file;
    int fd = -1;
    struct git_reply reply = {EACCES, NULL};
    if (resolve_existing(scan->pool, path, &file))
        reply = outbox_ask(&scan->outbox, scan->pool,
                           (struct git_record){RECORD_OPEN, .path = file.path}, &fd);
    *filtered = reply.text;
    errno = reply.text ? EACCES : reply.number ? (int)reply.number : EMFILE;
    return fd;
}

int prerun_open(void *data, const char *path)
{
    return ask_for(data, path, &(const char *){NULL});
}

int prerun_read_config(struct prerun_scan *scan, const char *path, struct buf *text)
{
    if (read_cached(scan, path, text))
        return 0;
    const char *filtered = NULL;
    SCOPED_FD fd = git_open(NULL, path);
    if (fd < 0 && errno == EACCES)
        fd = checked_note(ask_for(scan, path, &filtered), path);
    if (filtered)
        buf_add(text, filtered);
    return filtered ? 0 : git_read_fd(fd, path, GIT_CONFIG_MAX_BYTES, text);
}
