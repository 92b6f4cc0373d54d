/* How the pre-run scan reads the files that lie outside the workspace and the grants. A
 * configuration there may hold a secret, so the scan gets only the settings that it needs. */
#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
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

const char *prerun_expand(const struct prerun_scan *scan, const char *base, const char *path)
{
    const char *home = scan->request.home;
    if (streq(path, "~") || starts_with(path, "~/"))
        return home ? pool_format(scan->pool, "%s%s", home, path + 1) : NULL;
    return *path && (base || *path == '/') ? path_join(scan->pool, base, path) : NULL;
}

/* Only the paths in a command are of use, and in an alias only those with a slash. */
static const char *redact_command(struct pool *pool, const char *command, bool is_alias)
{
    SCOPED(buf_free) struct buf kept = {0};
    while (*command) {
        size_t length = strcspn(command, GIT_COMMAND_SEPARATORS);
        struct git_setting word = {"", pool_copy_n(pool, command, length)};
        bool is_dropped = git_setting_is_secret(&word) || (is_alias && !strchr(word.value, '/'));
        buf_add(&kept, length > 0 && is_dropped ? "-" : word.value);
        command += length;
        if (*command)
            buf_add_char(&kept, *command++);
    }
    return pool_copy(pool, buf_text(&kept));
}

static void keep_if_needed(struct pool *pool, struct git_setting setting, struct buf *kept)
{
    static const char *const paths[] = {"core.excludesfile", "core.hookspath", NULL};
    static const char *const facts[] = {"extensions.objectformat", "remote.*.url", NULL};
    bool is_alias = starts_with(setting.key, "alias.");
    bool is_command = setting.value && text_matches(setting.key, policy_git_program_keys) &&
                      (!is_alias || setting.value[0] == '!');
    if (git_setting_is_personal(&setting) || git_setting_is_include(&setting) ||
        text_matches(setting.key, paths) ||
        (text_matches(setting.key, facts) && git_setting_redact(pool, &setting))) {
        git_config_write(kept, &setting);
    } else if (is_command) {
        /* Under another key, since the key may hold a secret too. */
        git_config_write(kept,
                         &(struct git_setting){is_alias ? "alias.redacted" : "pager.redacted",
                                               redact_command(pool, setting.value, is_alias)});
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

/* Its content is copied into the sandbox, so a link that a workload could have made is refused. A
 * workspace that is read-only today may have been written by an earlier run. */
static const char *find_user_ignores(struct prerun_scan *scan, const char *setting)
{
    const char *path = setting ? prerun_expand(scan, NULL, setting)
                               : prerun_expand(scan, scan->request.config_home, "git/ignore");
    struct resolved file;
    if (!path || !resolve_existing(scan->pool, path, &file))
        return NULL;
    list_each(link, file.links) {
        const struct git_bind *bind = prerun_bind_at(scan, link->path);
        if (!(bind && streq(bind->path, "/")) &&
            (path_within(link->path, scan->request.workspace) || (bind && bind->is_writable)))
            return NULL;
    }
    return file.path;
}

void prerun_read_user_ignores(struct prerun_scan *scan, const char *setting, struct buf *text)
{
    const char *path = find_user_ignores(scan, setting);
    if (path && !read_cached(scan, path, text))
        (void)git_read(&scan->opener, path, GIT_CONFIG_MAX_BYTES, text);
}

static void cache_ignores(struct prerun_scan *scan, const char *setting)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *path = find_user_ignores(scan, setting);
    if (path && !is_requested(scan, path) && git_read(NULL, path, GIT_CONFIG_MAX_BYTES, &text) == 0)
        list_add(scan->pool, scan->cache,
                 (struct cached_file){path, pool_copy(scan->pool, buf_text(&text))});
}

/* A file that is shown is cached whole, so that its secrets can be masked. */
static void cache_config(struct prerun_scan *scan, const char *path, int depth)
{
    SCOPED(pool_free) struct pool scratch = {0};
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf kept = {0};
    struct resolved file;
    if (!path || depth > GIT_MAX_INCLUDE_DEPTH || !resolve_existing(scan->pool, path, &file) ||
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
    list_each(setting, settings) {
        if (git_setting_is_include(setting))
            cache_config(scan, prerun_expand(scan, path_parent(&scratch, path), setting->value),
                         depth + 1);
        else if (setting->value && streq(setting->key, "core.excludesfile"))
            cache_ignores(scan, setting->value);
    }
}

void prerun_cache_user_files(struct prerun_scan *scan)
{
    list_each(path, scan->request.user_configs)
        cache_config(scan, *path, 0);
    cache_ignores(scan, NULL);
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
