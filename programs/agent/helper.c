#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/agent/jsonc.h"
#include "programs/agent/merge.h"
#include "programs/agent/scrub.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    LEDGER_VERSION = 1,
    REWRITE_AFTER_SECONDS = 12 * 60 * 60,
};

static const struct format *const readers[] = {
    [AGENT_FORMAT_JSON] = &format_jsonc,
    [AGENT_FORMAT_TOML] = &format_toml,
    [AGENT_FORMAT_YAML] = &format_yaml,
};

/* Returns NULL where there is no regular file, or else with *PROBLEM set. */
static const char *read_text(struct pool *pool, const char *path, const char **problem)
{
    SCOPED(buf_free) struct buf text = {0};
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 ? errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENXIO
               : fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
        return NULL;
    if (fd < 0 || fd_read_all(fd, AGENT_MAX_FILE_BYTES, &text) < 0)
        *problem = errno == EFBIG ? "it is larger than 32 MiB" : pool_copy(pool, strerror(errno));
    else if (strlen(buf_text(&text)) < text.length)
        *problem = "it is not UTF-8 text";
    else
        return pool_copy(pool, buf_text(&text));
    return NULL;
}

/* No more than the line is said of a mistake, as the text near it may be a secret. */
static json_t *parse(struct pool *pool, enum agent_format format, const char *text,
                     const char **problem)
{
    size_t line = 0;
    text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    json_t *settings = readers[format]->read(pool, text, &line);
    if (!settings)
        *problem = pool_format(pool, "line %zu cannot be parsed", line);
    return settings;
}

static json_t *read_settings(struct pool *pool, enum agent_format format, const char *path,
                             const char **problem)
{
    const char *text = read_text(pool, path, problem);
    json_auto_t *settings = text ? parse(pool, format, text, problem) : NULL;
    if (settings && !json_is_object(settings))
        *problem = "it is not a table of settings";
    return json_is_object(settings) ? json_incref(settings) : NULL;
}

static const char *write_settings(struct pool *pool, enum agent_format format, json_t *settings)
{
    SCOPED(buf_free) struct buf text = {0};
    (format == AGENT_FORMAT_TOML ? &format_toml : &format_jsonc)->write(&text, settings);
    return pool_copy(pool, buf_text(&text));
}

static struct agent_reply copy_file(struct pool *pool, const struct agent_file *file)
{
    struct agent_reply reply = {0};
    const char *text = read_text(pool, file->source, &reply.problem);
    if (text && file->format == AGENT_FORMAT_TEXT) {
        SCOPED(buf_free) struct buf copy = {0};
        scrub_text(&copy, text);
        reply.text = pool_copy(pool, buf_text(&copy));
    } else if (text) {
        json_auto_t *settings = parse(pool, file->format, text, &reply.problem);
        scrub_settings(settings);
        reply.text = settings ? write_settings(pool, file->format, settings) : NULL;
    }
    return reply;
}

/* While the user's file has a mistake, the settings that it had BEFORE stay in force. */
static json_t *read_users(struct pool *pool, const struct agent_request *request,
                          const struct agent_file *file, json_t *before, const char **problem)
{
    json_auto_t *all =
        file->source ? read_settings(pool, file->format, file->source, problem) : NULL;
    if (!all)
        return *problem ? json_incref(before) : NULL;
    json_t *chosen = merge_choose(request, file, all);
    scrub_settings(chosen);
    return chosen;
}

/* A file that only the profile fills may stand in for a cache, which an agent drops when it is old.
 */
static bool needs_renewal(const struct agent_file *file, const char *path)
{
    if (file->source || file->set.count == 0)
        return false;
    SCOPED_FD fd = fd_open_beneath(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
           status.st_mtime < time(NULL) - REWRITE_AFTER_SECONDS;
}

static struct agent_reply carry_settings(struct pool *pool, const struct agent_request *request,
                                         const struct agent_file *file, json_t *ledger)
{
    struct agent_reply reply = {0};
    json_t *before = json_object_get(ledger, file->name);
    json_auto_t *now = read_users(pool, request, file, before, &reply.problem);
    const char *path = path_join(pool, request->home, file->name);
    json_auto_t *kept = read_settings(pool, file->format, path, &reply.kept_problem);
    if (reply.kept_problem)
        return reply;

    json_auto_t *merged = kept ? json_deep_copy(kept) : json_object();
    merge_remove_old(merged, before, now);
    merge_over(request, merged, now);
    list_each(text, file->set) {
        json_auto_t *values = json_loads(*text, 0, NULL);
        merge_over(request, merged, values);
    }
    if (kept ? !json_equal(merged, kept) || needs_renewal(file, path)
             : json_object_size(merged) > 0)
        reply.text = write_settings(pool, file->format, merged);

    if (now)
        (void)json_object_set(ledger, file->name, now);
    else
        (void)json_object_del(ledger, file->name);
    return reply;
}

static int send_reply(int channel, struct agent_reply reply)
{
    SCOPED_CODEC encoder = {0};
    agent_transfer_reply(&encoder, &reply);
    return codec_send(&encoder, channel, -1);
}

/* One that is damaged, or of another version, counts as empty. */
static json_t *read_ledger(struct pool *pool, const char *home)
{
    const char *path = path_join(pool, home, AGENT_LEDGER);
    json_auto_t *stored = read_settings(pool, AGENT_FORMAT_JSON, path, &(const char *){0});
    json_t *files = json_object_get(stored, "files");
    bool is_ours = json_integer_value(json_object_get(stored, "version")) == LEDGER_VERSION;
    return is_ours && json_is_object(files) ? json_incref(files) : json_object();
}

int agent_helper_main(void *data, int channel)
{
    const struct agent_request *request = data;
    SCOPED(pool_free) struct pool pool = {0};
    json_auto_t *before = read_ledger(&pool, request->home);
    json_auto_t *ledger = json_copy(before);
    list_each(file, request->files) {
        SCOPED(pool_free) struct pool scratch = {0};
        if (send_reply(channel, file->name ? carry_settings(&scratch, request, file, ledger)
                                           : copy_file(&scratch, file)) < 0)
            return 1;
    }
    json_auto_t *stored = json_pack("{si sO}", "version", LEDGER_VERSION, "files", ledger);
    struct agent_reply last = {0};
    if (!json_equal(ledger, before))
        last.text = write_settings(&pool, AGENT_FORMAT_JSON, stored);
    return send_reply(channel, last) < 0;
}
