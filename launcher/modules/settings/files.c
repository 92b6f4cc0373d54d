/* Finds the user's files of settings, has astbox-settings filter them, and puts the results where
 * the tools will look. */
#include <stdlib.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/settings/state.h"
#include "programs/settings/protocol.h"

#define IN_CONFIG_HOME "~/.config/"

enum {
    MAX_READING_MS = 60 * 1000,
    MAX_RECORD_BYTES = 16 * SETTINGS_MAX_FILE_BYTES,
    MAX_RECORDS = 1000,
};

/* The columns of policy_carried_files. */
enum {
    TOOL,
    FORMAT,
    USUAL_PLACE,
    OTHER_PLACES,
};

static void say_left_out(struct context *context, const char *path, const char *why)
{
    const char *line =
        pool_format(context->pool, "the settings in %s do not carry over: %s", path, why);
    context_warn(context, "%s", line);
    if (context->command && !context->is_quiet)
        list_add(context->pool, context->notices, line);
}

/* PLACE starts with "/", "~/" or "$NAME". Returns NULL if that stands for nothing. */
static const char *locate(struct context *context, const char *place)
{
    struct pool *scratch = &context->scratch;
    const struct host *host = context->host;
    const char *rest = place + strcspn(place, "/");
    const char *base = *place == '~' ? host->home : "";
    if (*place == '$') {
        base = getenv(pool_copy_n(scratch, place + 1, (size_t)(rest - place) - 1));
    } else if (starts_with(place, IN_CONFIG_HOME)) {
        base = host->config_home;
        rest = place + strlen(IN_CONFIG_HOME) - 1;
    }
    return base ? pool_format(scratch, "%s%s", base, rest) : NULL;
}

/* Opens the first of ROW's places that exists, and fills in FILE. Returns -1 if none is to be read.
 */
static int open_file(struct context *context, const strings *row, struct carried_file *file)
{
    const char *usual = row->items[USUAL_PLACE];
    for (size_t i = OTHER_PLACES; i <= row->count; i++) {
        const char *place = i < row->count ? row->items[i] : usual;
        const char *path = locate(context, place);
        struct resolved found;
        if (!path || !settings_resolve(context, path, &found))
            continue;
        if (!S_ISREG(found.status.st_mode))
            return -1; /* such as /dev/null, which is how a tool is told to read none */
        /* Its ${NAME} would otherwise show a workload any of the caller's variables. */
        if (view_is_writable(&context->view, found.path) ||
            path_within(found.path, context->view.workspace)) {
            if (!view_bind_at(&context->view, path))
                say_left_out(context, path, "it leads to a file that a sandbox can write");
            return -1;
        }
        *file = (struct carried_file){
            .source = found.path,
            .target = path_join(context->pool, context->view.home,
                                usual + (*usual == '~' ? strlen("~/") : 0)),
            .named = *place == '$' ? path_tidy(context->pool, path) : NULL,
        };
        return checked_note(fd_open_beneath(AT_FDCWD, found.path, O_RDONLY | O_NONBLOCK | O_NOCTTY),
                            found.path);
    }
    return -1;
}

static bool names_a_mirror(struct pool *pool)
{
    for (char *const *entry = environ; *entry; entry++) {
        if (text_matches(pool_copy_n(pool, *entry, strcspn(*entry, "=")), policy_mirror_variables))
            return true;
    }
    return false;
}

int files_start_reader(struct carried *self, struct context *context, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0}; /* no other helper may inherit the variables */
    struct settings_request request = {0};
    LIST(int) fds = {0};
    for (const char *const *line = policy_carried_files;
         *line && spec_confines_files(&context->spec); line++) {
        strings row = text_split(&pool, *line, " ");
        struct carried_file file;
        int fd = open_file(context, &row, &file);
        if (fd < 0)
            continue;
        list_add(&pool, fds, fd);
        list_add(&pool, request.files,
                 (struct settings_file){row.items[TOOL], row.items[FORMAT], fd});
        list_add(context->pool, self->files, file);
    }
    if (fds.count == 0 && !names_a_mirror(&pool))
        return 0;

    strings variables = {0};
    for (char *const *entry = environ; *entry; entry++)
        list_add(&pool, variables, pool_copy(&pool, *entry));
    request.environment = variables.items ? variables.items : &(const char *){NULL};
    const struct helper_request helper = {
        "astbox-settings", CONFINE_DESCRIPTORS,     .main = settings_main, .data = &request,
        .keep = fds.items, .keep_count = fds.count, .has_stream = true};
    int result = helper_start(&helper, &self->reader, err);
    list_each(fd, fds)
        fd_close(fd);
    return result;
}

static void generate(struct context *context, const char *path, const char *text)
{
    list_add(context->pool, context->view.generated_files,
             {view_follow_links(context, path), text, "your settings, without their logins"});
}

static void place_file(struct context *context, const struct carried_file *file, const char *text)
{
    struct view *view = &context->view;
    text = pool_copy(context->pool, text);
    generate(context, file->target, text);
    if (file->named && path_is_plain(file->named) && !streq(file->named, file->target))
        generate(context, file->named, text);
    /* If the file itself is shown, its login has had it masked. */
    list_each(mask, view->masks) {
        if (mask->role == MASK_SECRET && streq(mask->path, file->source) && !*mask->content)
            mask->content = text;
    }
}

static int answer(struct carried *self, struct context *context, const char *path)
{
    SCOPED_CODEC reply = {0};
    path = starts_with(path, "~/") ? locate(context, path) : path;
    const char *inside = path ? certificates_place(self, context, path) : NULL;
    codec_text(&reply, &inside);
    return codec_send(&reply, self->reader.channel, -1);
}

/* Returns 1 if more records follow, 0 after the last, and -1 with errno. */
static int handle_record(struct carried *self, struct context *context, int64_t deadline_ms)
{
    SCOPED_CODEC message = {.pool = &context->scratch};
    struct settings_record record = {0};
    if (codec_receive_until(&message, self->reader.channel, MAX_RECORD_BYTES, NULL, deadline_ms) <
        0)
        return -1;
    settings_transfer_record(&message, &record);
    bool is_about_file = record.kind == SETTINGS_FILE || record.kind == SETTINGS_PROBLEM;
    errno = EBADMSG;
    if (!codec_is_complete(&message) || !record.text ||
        (is_about_file && record.file >= self->files.count))
        return -1;
    const char *name = pool_copy_n(&context->scratch, record.text, strcspn(record.text, "="));
    if (record.kind == SETTINGS_FILE)
        place_file(context, &self->files.items[record.file], record.text);
    else if (record.kind == SETTINGS_PROBLEM)
        say_left_out(context, self->files.items[record.file].source, record.text);
    else if (record.kind == SETTINGS_CERTIFICATES)
        return answer(self, context, record.text) < 0 ? -1 : 1;
    else if (record.text[strlen(name)] && text_matches(name, policy_mirror_variables))
        list_add(context->pool, self->variables, pool_copy(context->pool, record.text));
    return record.kind != SETTINGS_DONE;
}

int files_collect(struct carried *self, struct context *context, struct error *err)
{
    if (!helper_is_started(&self->reader))
        return 0;
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + MAX_READING_MS;
    int result = 1;
    for (int i = 0; result > 0 && i < MAX_RECORDS; i++)
        result = handle_record(self, context, deadline_ms);
    int code = result > 0 ? E2BIG : errno;
    int status = helper_kill(&self->reader);
    if (result == 0)
        return 0;
    errno = code;
    if (code == EPIPE || code == ECONNRESET)
        return helper_explain(&self->reader, status, err);
    return fail_errno(err, "cannot receive your settings from %s", self->reader.name);
}
